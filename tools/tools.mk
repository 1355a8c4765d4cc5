# SPDX-License-Identifier: MIT
# The keeper and the sharc tool.

CORE_SOURCES := $(sort $(wildcard kmod/core/*.c))
TOOL := $(O)/bin/sharc
TOOL_OBJECTS := $(call objects,$(sort $(wildcard tools/sharc/*.c)))
TOOL_PACKAGES := glib-2.0 json-c libdw libkmod

# The core reaches across its files in every loop.
$(call objects,$(CORE_SOURCES) $(wildcard tools/keeper/*.c)): EXTRA_FLAGS += $(KEEPER_LTO)
KEEPER_LTO = $(if $(SANITIZE),,-flto=auto)

$(KEEPER): $(call objects,$(sort $(wildcard tools/keeper/*.c)) lib/base/view.c lib/host/wire.c \
	$(CORE_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(KEEPER_LTO) $(CFLAGS) -o $@ $^

# GLib then does not warn of calls whose replacements an older one lacks.
$(TOOL_OBJECTS): EXTRA_FLAGS += -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(TOOL_PACKAGES)))

# Statically, because the tool observes heaps through the library's private half.
$(TOOL): $(TOOL_OBJECTS) $(call objects,kmod/core/line.c kmod/core/text.c) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(KEEPER_LTO) $(CFLAGS) -o $@ $^ $(LIB_LIBS) \
		$(shell $(PKG_CONFIG) --libs $(TOOL_PACKAGES))

all: $(KEEPER) $(TOOL)

install: install-tools

.PHONY: install-tools
install-tools: all
	install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(TOOL)
	install -Dm755 -t '$(DESTDIR)$(LIBDIR)/sharc' $(KEEPER)
