# SPDX-License-Identifier: MIT
# The suite is every tests/suite/*.c.  Each programs/x.c becomes tests/suite-x beside it.

SUITE := $(O)/tests/suite
SUITE_OBJECTS := $(call objects,$(sort $(wildcard tests/suite/*.c)))
SUITE_PROGRAMS := $(patsubst tests/suite/programs/%.c,$(SUITE)-%, \
	$(wildcard tests/suite/programs/*.c))

.PHONY: suite
suite: all examples $(SUITE) $(SUITE_PROGRAMS) ## build the test suite

$(SUITE): $(SUITE_OBJECTS) $(LIBSHARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $(SUITE_OBJECTS) $(LINK_SHARC) \
		$(shell $(PKG_CONFIG) --libs cmocka json-c libseccomp liburing)

# --as-needed, so that a program can dlopen and dlclose the library.
$(SUITE)-%: $(O)/obj/tests/suite/programs/%.o $(LIBSHARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $< -Wl,--as-needed $(LINK_SHARC)

# It misbehaves through the library's private half.
$(SUITE)-vandal: $(O)/obj/tests/suite/programs/vandal.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIB_LIBS)

.PHONY: soak soak-guest

soak: suite ## stop and kill at every instruction, then kill 100,000 workers at random
	SHARC_HOST=keeper $(SUITE) --thorough --bits 2 --filter 'sweep_*'
	SHARC_HOST=keeper $(SUITE) --thorough --bits 8 --filter 'soak_*'

soak-guest: suite module-$(KERNEL) ## the same on the module, which takes hours when emulated
	$(BOOT) --timeout 0 $(KERNEL) tests/suite --thorough --bits 2 --filter '$(or $(FILTER),s[wo][ea][ek]*)'
