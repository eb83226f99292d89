"""Where things are. With CI=true a missing resource fails the test instead of skipping it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = Path(os.environ.get("GSPLIT_TEST_RECORDINGS", ROOT.parent / "shared" / "data")).resolve()


def require(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def benchmark_recordings():
    """They come from GitHub, which `.ci/run` does not need, so their absence skips even in CI."""
    if not SHARED_DATA.is_dir():
        pytest.skip("GSPLIT_TEST_RECORDINGS does not name the benchmark's recordings; see docs/benchmarks.md")
    return SHARED_DATA
