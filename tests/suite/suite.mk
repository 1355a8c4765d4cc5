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
		$(shell $(PKG_CONFIG) --libs cmocka libseccomp)

# --as-needed, so that a program can dlopen and dlclose the library.
$(SUITE)-%: $(O)/obj/tests/suite/programs/%.o $(LIBSHARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $< -Wl,--as-needed $(LINK_SHARC)
