# SPDX-License-Identifier: MIT
# The module, in QEMU.  `tests/guest/boot --help` says what a guest provides.

# `make test` runs on the oldest and the newest.
GUEST_KERNELS := 6.1 latest
KERNEL ?= latest
BOOT := O=$(O) tests/guest/boot
ARM64 := aarch64-linux-gnu
GUEST_MODULES := $(addprefix module-,$(GUEST_KERNELS) 6.12 debug arm64)
GUEST_TESTS := $(addprefix test-guest-,$(GUEST_KERNELS))
GUEST_BUILD := all suite cxx-client wheel
GUEST_SOURCES := tests/sum tests/result tests/python examples/loader.py

# BTF would need pahole.  The frame limit is that of Debian's kernels; tinyconfig's is half.
GUEST_KBUILD := W=1 KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= CONFIG_FRAME_WARN=2048
guest_kdir = $$(tests/guest/kernel $(1))/build

.PHONY: $(GUEST_MODULES) $(GUEST_TESTS) guest test-guest test-guest-6.12 test-debug demo-guest
.PHONY: test-refusals test-valgrind test-arm64 guest-arm64

CHECKS += test-refusals test-valgrind

module-debug: GUEST_KBUILD += KCPPFLAGS=-DSHARC_ASSERTS
module-arm64: GUEST_KBUILD += ARCH=arm64 CROSS_COMPILE=$(ARM64)- CC=$(ARM64)-gcc

$(GUEST_MODULES): module-%:
	$(call kbuild,$*,$(call guest_kdir,$*),$(GUEST_KBUILD))

guest: export GUEST_COMMAND := $(value CMD)
guest: all module-$(KERNEL) ## run CMD='...', or a shell, in a guest with KERNEL=6.1, 6.12, latest or debug
	@$(BOOT) $(KERNEL) $${GUEST_COMMAND:+sh -c "$$GUEST_COMMAND"}

$(GUEST_TESTS) test-guest-6.12: export GUEST_SUITE = tests/suite $(SUITE_FLAGS)
$(GUEST_TESTS) test-guest-6.12: test-guest-%: $(GUEST_BUILD) module-%
	$(BOOT) --python $(foreach path,$(GUEST_SOURCES),--copy $(path):/sharc/$(path)) $* \
		tests/sum "$$GUEST_SUITE" tests/cxx_client 'python3 $(PYTEST) tests/python'

test-guest: ## run the suite and the C++ and Python tests on the module, under 6.1 and the latest
	@$(RUN_CHECKS) --build '$(GUEST_BUILD)' $(GUEST_TESTS)

test-refusals: all module-$(KERNEL) ## check what `sharc load` says under lockdown and the like
	$(BOOT) --copy tests/guest/refusals:/bin/refusals $(KERNEL) refusals

test-valgrind: suite module-$(KERNEL) ## run Valgrind's leak check on a program, on both hosts
	$(BOOT) --valgrind --timeout 240 --copy tests/guest/leak-check:/bin/leak-check \
		$(KERNEL) leak-check

test-debug: all suite module-debug ## run the suite on a kernel with KASAN, lockdep and kmemleak
	$(BOOT) --timeout $(or $(GUEST_TIMEOUT),7200) debug tests/suite $(SUITE_FLAGS)

# $(call in_sysroot,NAME,TRIPLET) COMMAND runs it with $$sysroot set, and pkg-config looking there.
in_sysroot = sysroot=$$(tests/guest/sysroot $(1)) && PKG_CONFIG_SYSROOT_DIR=$$sysroot \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/$(2)/pkgconfig:$$sysroot/usr/share/pkgconfig

# $(cross_make) ARGUMENTS makes for arm64, under $(O)/arm64.
cross_make = $(call in_sysroot,arm64,$(ARM64)) \
	$(MAKE) O=$(O)/arm64 KERNEL=arm64 AR=$(ARM64)-ar CC="$(ARM64)-gcc --sysroot=$$sysroot" \
		CXX="$(ARM64)-g++ --sysroot=$$sysroot" CPPFLAGS="-isystem $$sysroot/usr/include"

guest-arm64: ## cross-build, and run CMD='...' or a shell in an arm64 guest
	+@$(cross_make) suite module-arm64
	+@$(cross_make) guest

test-arm64: ## run the suite on the module, in an arm64 guest with 16 KiB pages
	+@$(cross_make) suite module-arm64
	$(RUN_DOCS) --arm64
	O=$(O)/arm64 tests/guest/boot --timeout $(or $(GUEST_TIMEOUT),3600) arm64 \
		tests/suite $(SUITE_FLAGS)

demo-guest: all suite module-$(KERNEL) ## run the demo on the module, in a guest
	@$(BOOT) --copy "$(or $(DIR),/usr/include):/data" --copy tests/guest/sample:/bin/sample \
		$(KERNEL) examples/tree --pause 'sample /dev/sharc' /data
