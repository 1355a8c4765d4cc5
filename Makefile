# SPDX-License-Identifier: MIT
# The module is described by Kbuild; everything else starts here.  Each
# directory keeps its rules in a *.mk file.  `make help` lists the targets.

O ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g

VERSION := $(shell sed -n 's/.*SHARC_VERSION "\(.*\)"/\1/p' lib/include/sharc/base.h)

# SANITIZE=address,undefined or SANITIZE=thread; give each its own O=.  Both turn assertions on.
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer -DSHARC_ASSERTS)
WARNINGS := -Wall -Wextra -Wshadow -Wundef -Wno-unused-parameter $(if $(WERROR),-Werror)
ALL_CPPFLAGS := -D_GNU_SOURCE -Ilib/include -Ilib -Ikmod $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(WARNINGS) -Wmissing-prototypes $(SANITIZE_FLAGS) $(CFLAGS)
ALL_LDFLAGS := -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

# $(call objects,SOURCES), and what a program one level below $(O) links with.
objects = $(patsubst %,$(O)/obj/%.o,$(basename $(1)))
LIBSHARC := $(O)/lib/libsharc.so
KEEPER := $(O)/lib/sharc/sharc-keeper
LINK_SHARC = -L$(O)/lib -lsharc -Wl,-rpath,'$$ORIGIN/../lib'

.PHONY: all install clean help
.DELETE_ON_ERROR:
.SECONDARY:

all: ## build the library, the keeper and the tool

install: ## install under DESTDIR and PREFIX

clean: ## remove what was built
	rm -rf $(O)

help: ## list the targets
	@sed -n 's/^\([a-z][a-z0-9-]*\):.*## /\1\t/p' Makefile $(RULES) | sort | expand -t 16

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(EXTRA_FLAGS) -MMD -MP -c -o $@ $<

RULES := $(wildcard */*.mk tests/*/*.mk)
include $(RULES)
-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
