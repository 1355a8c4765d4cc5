# SPDX-License-Identifier: MIT
# The Python package, built by setup.py with Debian's setuptools.

PYTHON ?= /usr/bin/python3
WHEEL_SOURCES := pyproject.toml setup.py README.md $(wildcard lib/*/*.[ch] \
	lib/include/*/*.h lib/python/sharc/*.py* lib/python/sharc/py.typed \
	kmod/*/*.[ch] tools/keeper/*.[ch])
PIP := $(PYTHON) -m pip --quiet --disable-pip-version-check
PYTEST := -m pytest -q -p no:cacheprovider
WITH_PACKAGE := PYTHONPATH=$(abspath $(O)/python/site) PYTHONDONTWRITEBYTECODE=1

$(call objects,$(wildcard lib/python/*.c)): EXTRA_FLAGS += -U_GNU_SOURCE \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3))

.PHONY: wheel test-python bench-python
CHECKS += test-python
CHECK_BUILD += wheel

wheel: $(O)/python/site/sharc ## build the Python wheel in build/python

# From a copy, because setuptools writes beside the sources.
$(O)/python/site/sharc: $(WHEEL_SOURCES)
	rm -rf $(O)/python && mkdir -p $(O)/python/source
	@cp --parents -t $(O)/python/source $^
	$(PIP) wheel --no-index --no-build-isolation --no-deps -w $(O)/python $(O)/python/source
	$(PIP) install --no-index --no-deps --root-user-action=ignore --target $(@D) $(O)/python/*.whl

test-python: wheel ## test the installed wheel
	$(WITH_PACKAGE) SHARC_HOST=keeper $(PYTHON) $(PYTEST) tests/python/test_*.py \
		tests/python/packaging_checks.py

bench-python: wheel ## time NumPy arrays beside multiprocessing.shared_memory
	@$(WITH_PACKAGE) $(PYTHON) tests/python/bench.py
