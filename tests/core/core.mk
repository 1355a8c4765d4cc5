# SPDX-License-Identifier: MIT
# The core alone, on the host of rig.c, built with clang's sanitizers.

FUZZ_RUNS ?= 50000
FUZZ_FLAGS ?= -seed=1
RIG_SOURCES = tests/core/rig.c tests/core/actor.c $(CORE_SOURCES)
RIG_MAKE = $(MAKE) O=$(O)/rig CC=$(CLANG) SANITIZE=address,undefined

CHECKS += test-fuzz test-starve
CHECK_BUILD += rig

.PHONY: rig test-fuzz test-starve

rig:
	+@$(RIG_MAKE) $(O)/rig/fuzz $(O)/rig/starve

test-fuzz: rig ## fuzz the core's commands over a hostile heap, for FUZZ_RUNS inputs
	@mkdir -p $(O)/rig/corpus
	$(O)/rig/fuzz -runs=$(FUZZ_RUNS) -max_len=160 -len_control=0 -timeout=20 -verbosity=0 -print_funcs=0 \
		-artifact_prefix=$(O)/rig/ -print_final_stats=1 $(FUZZ_FLAGS) $(O)/rig/corpus

test-starve: rig ## put the core through rare orders of events, and fail each allocation in turn
	$(O)/rig/starve

# Tracing each comparison would make the fuzzer five times slower.
$(O)/fuzz: $(wildcard kmod/*/*.[ch] tests/core/*.[ch])
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp \
		-o $@ $(addprefix tests/core/,fuzz.c honest.c) $(RIG_SOURCES)

$(O)/starve: $(wildcard kmod/*/*.[ch] tests/core/*.[ch])
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -o $@ $(addprefix tests/core/,starve.c cases.c steps.c) \
		$(RIG_SOURCES) -lcmocka

$(O)/fuzz $(O)/starve: | $(O)/prefix
