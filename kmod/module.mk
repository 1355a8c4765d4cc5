# SPDX-License-Identifier: GPL-2.0 OR MIT
# Before 6.13, kbuild writes a module's objects beside its sources.  So each
# build gets a directory of links to them under $(O)/module.

KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_SOURCES := Kbuild $(filter-out %.mod.c,$(wildcard kmod/*.[ch] kmod/*/*.[ch]))

# On a command line, O means something else to kbuild.  Our own makes find it in the environment.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))

# $(call kbuild,NAME,KDIR,ARGUMENTS) builds $(O)/module/NAME/sharc.ko.
define kbuild
	@mkdir -p $(addprefix $(O)/module/$(1)/,$(sort $(dir $(MODULE_SOURCES))))
	@find $(O)/module/$(1) -xtype l -delete
	@for file in $(MODULE_SOURCES); do ln -sf "$(CURDIR)/$$file" $(O)/module/$(1)/$$file; done
	+@kdir=$(2) && $(MAKE) --no-print-directory -C "$$kdir" \
		M=$(abspath $(O)/module/$(1)) $(3) modules
endef

.PHONY: module
module: ## build build/module/host/sharc.ko for the running kernel, or for KDIR
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel headers in $(KDIR)." \
		     "Install linux-headers-$$(uname -r), or set KDIR." >&2; exit 1; }
	$(call kbuild,host,"$(KDIR)")
