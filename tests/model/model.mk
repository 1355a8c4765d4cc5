# SPDX-License-Identifier: MIT

CHECKS += test-model

.PHONY: test-model
test-model: ## check the protocols with spin, and see it find planted bugs
	tests/model/run
