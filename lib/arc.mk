# SPDX-License-Identifier: MIT
# libsharc-arc is plain C.  Only its example and its tests need clang.

CLANG ?= clang
ARC_FLAGS := -fobjc-arc -fobjc-runtime=gnustep-1.9 -fno-objc-exceptions
LIBSHARC_ARC := $(O)/lib/libsharc-arc.so
ARC_OBJECT := $(call objects,lib/arc/arc.c)
ARC_EXAMPLE := $(O)/examples/arc_owner
ARC_TESTS := $(O)/tests/suite-arc-O0 $(O)/tests/suite-arc-O2

all: $(LIBSHARC_ARC) $(O)/lib/sharc-arc.pc
suite: $(ARC_EXAMPLE) $(ARC_TESTS)

$(ARC_OBJECT): EXTRA_FLAGS += -fPIC -fvisibility=hidden -fno-plt

$(LIBSHARC_ARC).$(VERSION): $(ARC_OBJECT) $(LIBSHARC) lib/arc/libsharc-arc.map
	$(CC) $(ALL_LDFLAGS) -shared -o $@ $< -Wl,-soname,libsharc-arc.so.$(SOVERSION) \
		-Wl,--version-script=lib/arc/libsharc-arc.map -L$(O)/lib -lsharc

# $(call compile_arc,LEVEL).  $(CC) links, so that sanitizers have one runtime.
compile_arc = mkdir -p $(@D) && $(CLANG) --target=$$($(CC) -dumpmachine) $(ALL_CPPFLAGS) \
	$(WARNINGS) $(ARC_FLAGS) -fPIE -g -$(1) -MMD -MP -c -o $@ $<

$(O)/obj/examples/arc_owner.o: examples/arc_owner.m
	$(call compile_arc,O2)

$(O)/obj/tests/suite/programs/arc-O0.o $(O)/obj/tests/suite/programs/arc-O2.o: \
		$(O)/obj/tests/suite/programs/arc-%.o: tests/suite/programs/arc.m
	$(call compile_arc,$*)

$(ARC_EXAMPLE): $(O)/obj/examples/arc_owner.o
$(ARC_TESTS): $(O)/tests/suite-%: $(O)/obj/tests/suite/programs/%.o
$(ARC_EXAMPLE) $(ARC_TESTS): $(LIBSHARC_ARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) -lsharc-arc $(LINK_SHARC)
