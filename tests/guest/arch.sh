# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# All that the guest scripts know about an architecture.  The guest runs the
# host's own programs, so it has the host's architecture.

case $(uname -m) in
x86_64)
	flavour=cloud-amd64
	image=arch/x86/boot/bzImage
	debug_options=(64BIT SERIAL_8250 SERIAL_8250_CONSOLE ACPI PCI UNWINDER_FRAME_POINTER
		       HYPERVISOR_GUEST PARAVIRT KVM_GUEST PVH
		       # MMU_NOTIFIER has no prompt; KVM selects it.
		       VIRTUALIZATION KVM KVM_AMD)
	qemu=(qemu-system-x86_64)
	# The guest's names for QEMU's three character devices.
	log_port=ttyS0 output_port=ttyS1 verdict_port=ttyS2
	ports=(-serial chardev:log -serial chardev:output -serial chardev:verdict)
	# An emulated timer can be late enough on a busy host to fail the boot-time check.
	arch_cmdline=no_timer_check
	;;
*)
	echo "${0##*/}: no guest is defined for $(uname -m); see tests/guest/arch.sh" >&2
	exit 1
	;;
esac
