# SPDX-License-Identifier: MIT

CHECKS += test-docs
CHECK_BUILD += module-6.12

.PHONY: test-docs
test-docs: all examples wheel module-6.12 ## build and run the snippets of the README and the docs
	O=$(O) tests/docs/run
