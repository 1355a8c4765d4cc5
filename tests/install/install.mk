# SPDX-License-Identifier: MIT

CXX_CLIENT := $(O)/tests/cxx_client

CHECKS += test-install
CHECK_BUILD += cxx-client

.PHONY: test-install cxx-client
test-install: ## install into scratch directories, then build and run programs against them
	O=$(O)/install CC="$(CC)" CXX="$(CXX)" tests/install/run

# For the guests and the linters.  tests/install/run builds it as a user would.
cxx-client: $(CXX_CLIENT)

$(CXX_CLIENT): $(call objects,tests/install/cxx_client.cpp) $(LIBSHARC)
	@mkdir -p $(@D)
	$(CXX) $(ALL_LDFLAGS) -o $@ $< $(LINK_SHARC)

# To g++, sharc_stats() shadows its struct, as stat() does.
$(O)/obj/tests/install/%.o: tests/install/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(ALL_CPPFLAGS) -std=c++17 $(WARNINGS) -Wno-shadow $(CXXFLAGS) -MMD -MP -c -o $@ $<
