# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# The guests, and all that the scripts know about their architectures.

# describe KERNEL
describe() {
	[ "$(uname -m)" = x86_64 ] || die "the guests need an x86-64 machine"
	case $1 in
	6.1) arch=amd64 flavour=cloud-amd64 decompress=lz4 ;;
	6.12) arch=amd64 flavour=6.12-cloud-amd64 decompress=zstd ;;
	latest) arch=amd64 flavour=cloud-amd64 decompress=zstd ;;
	debug) arch=amd64 ;;
	# 16 KiB pages, to catch code that assumes 4 KiB.
	arm64) arch=arm64 flavour=6.12-arm64-16k decompress= ;;
	*) die "unknown kernel '$1': choose 6.1, 6.12, latest, debug or arm64" ;;
	esac

	# The *_port are the guest's names for QEMU's three character devices.
	case $arch in
	amd64)
		qemu=(qemu-system-x86_64 -cpu 'max,la57=off')
		log_port=ttyS0 output_port=ttyS1 verdict_port=ttyS2
		ports=(-serial chardev:log -serial chardev:output -serial chardev:verdict)
		# An emulated timer can be late enough on a busy host to fail the kernel's
		# checks, and to drag out the calibration of its delay loop.
		arch_cmdline='no_timer_check tsc=reliable lpj=10000000'
		;;
	arm64)
		qemu=(qemu-system-aarch64 -machine 'virt,gic-version=3' -cpu neoverse-n1)
		log_port=ttyAMA0 output_port=ttyS0 verdict_port=ttyS1
		ports=(-serial chardev:log -device 'pci-serial,chardev=output'
		       -device 'pci-serial,chardev=verdict')
		arch_cmdline=
		;;
	esac
}
