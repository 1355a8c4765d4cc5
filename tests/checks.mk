# SPDX-License-Identifier: MIT
# `make test` runs the phony targets in CHECKS, each in a make of its own; see
# tests/run.  Any .mk may add to these:
#
#   CHECKS += test-foo        a check
#   CHECK_BUILD += $(O)/foo   something that several checks need, made before them
#   LINTS += lint-foo         a check for `make lint`

SUITE_FLAGS ?= --bits 2,8,19
RUN_CHECKS := O=$(O) tests/run

CHECKS += test-keeper test-asan test-tsan
CHECK_BUILD += all suite

.PHONY: test lint test-keeper test-asan test-tsan

# The guests take longest, so they start first.
test: ## run every test, on the keeper and on the module
	@$(RUN_CHECKS) --build '$(CHECK_BUILD)' $(GUEST_TESTS) $(CHECKS)

lint: ## run every linter
	@$(RUN_CHECKS) $(LINTS)

test-keeper: all suite ## run the suite on the keeper
	SHARC_HOST=keeper $(O)/tests/suite $(SUITE_FLAGS)

test-asan: ## run it under AddressSanitizer and UndefinedBehaviorSanitizer
	$(MAKE) O=$(O)/asan SANITIZE=address,undefined test-keeper

test-tsan: ## run its threaded tests under ThreadSanitizer
	$(MAKE) O=$(O)/tsan SANITIZE=thread SUITE_FLAGS="$(SUITE_FLAGS) --filter 'thread*'" test-keeper
