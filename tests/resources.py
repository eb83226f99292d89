"""Where things are. With CI=true a missing resource fails the test instead of skipping it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"


def require(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
