# SPDX-License-Identifier: MIT

DIR ?= /usr/include
EXAMPLES := $(patsubst %.c,$(O)/%,$(wildcard examples/*.c))

.PHONY: examples demo
examples: $(EXAMPLES) ## build the examples

demo: all $(O)/examples/tree ## share the tree at DIR between processes, and kill some
	@$(O)/examples/tree -- "$$DIR"
demo: export DIR := $(DIR)

$(EXAMPLES): $(O)/examples/%: $(O)/obj/examples/%.o $(LIBSHARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $< $(LINK_SHARC)
