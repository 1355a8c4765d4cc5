# SPDX-License-Identifier: MIT

DIR ?= /usr/include
EXAMPLES := $(patsubst %.c,$(O)/%,$(wildcard examples/*.c))

.PHONY: examples demo
examples: $(EXAMPLES) ## build the examples

demo: all $(O)/examples/tree ## share the tree at DIR between processes, and kill some
	@$(O)/examples/tree -- "$$DIR"
demo: export DIR := $(DIR)

# So that its call sites stay where the source has them.
$(call objects,examples/bugs.c): EXTRA_FLAGS += -O0 -g

$(EXAMPLES): $(O)/examples/%: $(O)/obj/examples/%.o $(LIBSHARC)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -o $@ $< $(LINK_SHARC)
