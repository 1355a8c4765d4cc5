# SPDX-License-Identifier: MIT
# The module, in QEMU.  `tests/guest/boot --help` says what a guest provides.

GUEST_KERNELS := 6.1 6.12
KERNEL ?= 6.12
BOOT := O=$(O) tests/guest/boot
GUEST_MODULES := $(addprefix module-,$(GUEST_KERNELS) debug)
GUEST_TESTS := $(addprefix test-guest-,$(GUEST_KERNELS))

# BTF would need pahole.  The frame limit is that of Debian's kernels; tinyconfig's is half.
GUEST_KBUILD := W=1 KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= CONFIG_FRAME_WARN=2048
guest_kdir = $$(tests/guest/kernel $(1))/build

.PHONY: $(GUEST_MODULES) $(GUEST_TESTS) guest test-guest test-debug demo-guest

$(GUEST_MODULES): module-%:
	$(call kbuild,$*,$(call guest_kdir,$*),$(GUEST_KBUILD))

guest: export GUEST_COMMAND := $(value CMD)
guest: all module-$(KERNEL) ## run CMD='...', or a shell, in a guest with KERNEL=6.1, 6.12 or debug
	@$(BOOT) $(KERNEL) $${GUEST_COMMAND:+sh -c "$$GUEST_COMMAND"}

$(GUEST_TESTS): test-guest-%: all suite module-%
	$(BOOT) $* tests/suite $(SUITE_FLAGS)

test-guest: ## run the suite on the module, under each Debian kernel
	@$(RUN_CHECKS) --build 'all suite' $(GUEST_TESTS)

test-debug: all suite module-debug ## run the suite on a kernel with KASAN, lockdep and kmemleak
	$(BOOT) --timeout $(or $(GUEST_TIMEOUT),7200) debug tests/suite $(SUITE_FLAGS)

demo-guest: all suite module-$(KERNEL) ## run the demo on the module, in a guest
	@$(BOOT) --copy "$(or $(DIR),/usr/include):/data" --copy tests/guest/sample:/bin/sample \
		$(KERNEL) examples/tree --pause 'sample /dev/sharc' /data
