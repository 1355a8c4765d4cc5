# SPDX-License-Identifier: MIT
"""Tests that need the checkout and the wheel's metadata, which a guest lacks."""

import importlib.metadata
import tomllib
from pathlib import Path


def test_licence_is_stated_as_old_and_new_setuptools_both_accept():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    metadata = importlib.metadata.metadata("sharc")
    assert "license" not in project
    assert not any(line.startswith("License ::") for line in metadata.get_all("Classifier", ()))
    assert metadata["License"] == "MIT"
