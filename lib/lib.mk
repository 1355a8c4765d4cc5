# SPDX-License-Identifier: MIT
# libsharc, shared and static.

SOVERSION := 0
# From the bottom.  Each uses only those before it, which `make lint` checks.
LIB_LAYERS := base host object queue value ownership heap
LIB_SOURCES := $(sort $(wildcard $(LIB_LAYERS:%=lib/%/*.c)))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
LIB_LIBS := -luring -lm
# With -fexceptions, cleanups also run when a thread is cancelled.
LIB_FLAGS := -fexceptions -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-plt \
	-falign-functions=64 -ftls-model=initial-exec \
	-DSHARC_NO_INLINE -DKEEPER_PATH='"$(LIBDIR)/sharc/sharc-keeper"'
# Queues commit with a CAS of 16 bytes, and prefetch for writing.
LIB_FLAGS += $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),-mcx16 -mprfchw)
ARCHIVE := $(O)/lib/libsharc.a

$(LIB_OBJECTS): EXTRA_FLAGS += $(LIB_FLAGS)

# Rewritten only when the prefix changes, so that what names it is rebuilt.
$(O)/prefix: FORCE
	@mkdir -p $(@D)
	@echo '$(LIBDIR) $(INCLUDEDIR)' | cmp -s - $@ || echo '$(LIBDIR) $(INCLUDEDIR)' >$@

.PHONY: FORCE

$(call objects,lib/host/keeper.c): $(O)/prefix

# The shared library looks for its keeper beside itself; a static program cannot.
$(O)/obj/lib/host/keeper-static.o: lib/host/keeper.c $(call objects,lib/host/keeper.c)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(LIB_FLAGS) -DKEEPER_AT_FIXED_PATH -c -o $@ $<

$(ARCHIVE): $(patsubst %/keeper.o,%/keeper-static.o,$(LIB_OBJECTS))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^

# nodelete, because the process's references outlast a dlclose().
$(LIBSHARC).$(VERSION): $(LIB_OBJECTS) lib/libsharc.map
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -shared -o $@ $(LIB_OBJECTS) -Wl,-soname,libsharc.so.$(SOVERSION) \
		-Wl,--version-script=lib/libsharc.map,-Bsymbolic-functions,-z,nodelete \
		-Wl,--as-needed $(LIB_LIBS)

$(O)/lib/%.so: $(O)/lib/%.so.$(VERSION)
	ln -sf $(<F) $@.$(SOVERSION)
	ln -sf $(@F).$(SOVERSION) $@

$(O)/lib/%.pc: lib/%.pc.in $(O)/prefix lib/include/sharc/base.h
	@mkdir -p $(@D)
	sed -e 's|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|; s|@LIBS@|$(LIB_LIBS)|' $< >$@

all: $(LIBSHARC) $(ARCHIVE) $(O)/lib/sharc.pc

install: install-lib

.PHONY: install-lib
install-lib: all
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)' lib/include/*.h*
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/sharc' lib/include/sharc/*.h
	install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/sharc/uapi' kmod/uapi/*.h
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(O)/lib/*.a $(O)/lib/*.so.$(VERSION)
	cp -P $(O)/lib/*.so $(O)/lib/*.so.$(SOVERSION) '$(DESTDIR)$(LIBDIR)'
	install -Dm644 -t '$(DESTDIR)$(LIBDIR)/pkgconfig' $(O)/lib/*.pc
