# SPDX-License-Identifier: MIT

# The docs' commands make these too, and must not race with other checks.
DOCS_BUILD := all suite wheel module-6.1 module-latest
RUN_DOCS := O=$(O) PYTHONDONTWRITEBYTECODE=1 tests/docs/run

CHECKS += test-docs
CHECK_BUILD += $(DOCS_BUILD)

.PHONY: test-docs
test-docs: $(DOCS_BUILD) ## build and run the snippets and commands of the README and the docs
	$(RUN_DOCS)
