# SPDX-License-Identifier: MIT
# The benchmark is every tests/bench/*.cpp.  BENCH_FLAGS takes its options and
# globs of rows; see `make bench BENCH_FLAGS=--help`.

BENCH := $(O)/tests/bench
BENCH_OBJECTS := $(call objects,$(sort $(wildcard tests/bench/*.cpp)))
BENCH_PACKAGES := fmt gobject-2.0
BENCH_REPORT ?= $(O)/report
BENCH_PLOTS := goals paths

# iceoryx has no pkg-config file.  NDEBUG turns the peers' assertions off.
BENCH_CPPFLAGS = -DNDEBUG $(addprefix -isystem ,$(wildcard /usr/include/iceoryx/v*)) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(BENCH_PACKAGES)))
# To g++, sharc_stats() shadows its struct, as stat() does.
BENCH_CXXFLAGS = -std=gnu++20 -pthread $(WARNINGS) -Wno-shadow -Wno-missing-field-initializers \
	$(CXXFLAGS)

.PHONY: bench bench-scale bench-guest bench-report bench-plots

bench: all $(BENCH) ## time sharc beside its peers
	@$(BENCH) $(BENCH_FLAGS)
	@$(if $(BENCH_FLAGS),,$(MAKE) --no-print-directory bench-python)

bench-scale: all $(BENCH) ## time it with a thousand processes and millions of objects
	@$(BENCH) $(BENCH_FLAGS) 'scale_*'

bench-guest: all $(BENCH) module-$(or $(KERNEL),latest) ## time the module's commands in a guest
	@$(BOOT) --fast $(KERNEL) tests/bench $(BENCH_FLAGS) floor_syscall floor_ioctl 'cold_*' \
		--label '$(if $(filter kvm,$(GUEST_ACCEL)),KVM,emulated) guest'

bench-report: all $(BENCH) ## write the table, JSON and plots of a run to BENCH_REPORT
	@mkdir -p $(BENCH_REPORT)
	$(BENCH) $(BENCH_FLAGS) --json $(BENCH_REPORT)/results.json >$(BENCH_REPORT)/table.md
	@$(MAKE) --no-print-directory bench-plots

bench-plots: $(BENCH_PLOTS:%=$(BENCH_REPORT)/%.svg)

$(BENCH_REPORT)/%.svg: tests/bench/%.gnuplot tests/bench/plot.gnuplot $(BENCH_REPORT)/results.json
	GNUPLOT_LIB=tests/bench gnuplot -c $< $(BENCH_REPORT)/results.json >$@

$(BENCH): $(BENCH_OBJECTS) $(LIBSHARC)
	@mkdir -p $(@D)
	$(CXX) $(ALL_LDFLAGS) -o $@ $(BENCH_OBJECTS) $(LINK_SHARC) -liceoryx_binding_c \
		$(shell $(PKG_CONFIG) --libs $(BENCH_PACKAGES))

$(O)/obj/tests/bench/%.o: tests/bench/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ALL_CPPFLAGS) $(BENCH_CPPFLAGS) $(BENCH_CXXFLAGS) -MMD -MP -c -o $@ $<
