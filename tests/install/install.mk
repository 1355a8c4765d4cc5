# SPDX-License-Identifier: MIT

CHECKS += test-install

.PHONY: test-install
test-install: ## install into scratch directories, then build and run programs against them
	O=$(O)/install CC="$(CC)" CXX="$(CXX)" tests/install/run
