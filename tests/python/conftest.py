# SPDX-License-Identifier: MIT
import gc

import pytest

import sharc


@pytest.fixture
def heap():
    heap = sharc.Heap()
    yield heap
    gc.collect()
    heap.sync()
    heap.check()
    assert heap.stats()["objects"] == 0


def pytest_unconfigure(config):
    """The line that tests/result reads.  A test that did not run has not passed."""
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = sum(len(stats.get(kind, ())) for kind in ("failed", "error", "skipped", "xfailed"))
    print(f"{len(stats.get('passed', ()))} passed, {failed} failed")
