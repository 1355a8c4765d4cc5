# SPDX-License-Identifier: MIT
# The linters see every file that git does not ignore, or FILES='...'.

FILES = $(or $(wildcard $(shell git ls-files --cached --others --exclude-standard)), \
	$(error git lists no files here; set FILES))

# $(call scripts,REGEX): the files whose #! line matches.
scripts = $(shell awk '/^#!.*$(1)/ { print FILENAME } { nextfile }' /dev/null $(FILES))
# $(call lint,COMMAND,FILES) runs COMMAND unless there are none.
lint = $(if $(strip $(2)),$(1) $(2))

C_FILES = $(filter %.c %.h %.cc %.cpp %.hpp %.m,$(FILES))
KMOD_FILES = $(filter kmod/%,$(C_FILES))
USER_SOURCES = $(filter-out %.h %.hpp %.m $(wildcard kmod/*.c),$(C_FILES))
SHELL_FILES = $(sort $(filter %.sh %.bash,$(FILES)) $(call scripts,sh$$))
PYTHON_FILES = $(sort $(filter %.py %.pyi,$(FILES)) $(call scripts,python))

SUBMAKE_FLAGS = --no-print-directory -s -k $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# $(call compile,NAME,VARIABLES) makes the object of each user-space source under $(O)/NAME.
compile = $(call lint,$(MAKE) $(SUBMAKE_FLAGS) O=$(O)/$(1) $(2), \
	$(patsubst $(O)/%,$(O)/$(1)/%,$(call objects,$(USER_SOURCES))))
TIDY_CC := $(CURDIR)/tests/lint/tidy-cc

# Slowest first.
OWN_LINTS := $(addprefix lint-,tidy werror layers module checkpatch format shell flake8 mypy)
LINTS += $(OWN_LINTS)

.PHONY: $(OWN_LINTS) format

format: ## format the C, C++ and Objective-C sources
	@$(call lint,clang-format -i,$(C_FILES))

lint-format:
	@$(call lint,clang-format --dry-run --Werror,$(C_FILES))

lint-tidy:
	+@$(call compile,tidy,CC=$(TIDY_CC) CXX=$(TIDY_CC))

# The core's files are each a layer, in the order that core.h gives.
CORE_LAYERS = $(shell sed -n '/From the bottom:$$/,/recursive/s/^ \*   [a-z]*//p' kmod/core/core.h)

lint-layers: $(LIB_OBJECTS) $(call objects,$(wildcard kmod/core/*.c))
	@tests/lint/layers $(foreach layer,$(LIB_LAYERS),'$(filter $(O)/obj/lib/$(layer)/%,$^)')
	@tests/lint/layers $(call objects,$(CORE_LAYERS:%=kmod/core/%.c))
	$(if $(filter-out $(CORE_LAYERS:%=kmod/core/%.c),$(CORE_SOURCES)), \
		$(error kmod/core/core.h gives no layer to some file of the core))

lint-werror:
	+@$(call compile,werror,WERROR=1)

# Debian 13's compilers, on its headers and libraries.  The benchmarks would need their peers too.
.PHONY: test-compilers trixie-gcc trixie-clang
test-compilers: trixie-gcc trixie-clang ## build with Debian 13's gcc and clang, without a warning

trixie-gcc: TRIXIE_CXX := g++
trixie-clang: TRIXIE_CXX := clang++
trixie-gcc trixie-clang: trixie-%:
	+@$(call in_sysroot,trixie,x86_64-linux-gnu) PATH=$$sysroot/usr/bin:$$PATH \
	$(MAKE) $(SUBMAKE_FLAGS) O=$(O)/$@ WERROR=1 LDFLAGS='-Werror -Wl,--fatal-warnings' \
		CC="$* --sysroot=$$sysroot" CXX="$(TRIXIE_CXX) --sysroot=$$sysroot" \
		CLANG="clang --sysroot=$$sysroot" PKG_CONFIG="$$(command -v $(PKG_CONFIG))" \
		suite cxx-client $(patsubst $(O)/%,$(O)/$@/%, \
			$(call objects,$(filter-out tests/bench/%,$(USER_SOURCES))))

# Debian's sparse and clang are of an age with 6.1.
lint-module:
	$(call kbuild,lint,$(call guest_kdir,6.1),$(SUBMAKE_FLAGS) $(GUEST_KBUILD) \
		C=2 CHECK=$(CURDIR)/tests/lint/module-check)

lint-checkpatch:
	@$(call lint,tests/lint/checkpatch,$(KMOD_FILES))

lint-shell:
	@$(call lint,shellcheck --external-sources,$(SHELL_FILES))

lint-flake8:
	@$(call lint,flake8,$(PYTHON_FILES))

# One at a time, because to mypy every script without a suffix is __main__.
lint-mypy:
	@printf '%s\n' $(filter-out tests/%,$(PYTHON_FILES)) | \
		xargs -r -n 1 mypy --strict --no-error-summary --cache-dir $(O)/mypy
