"""Fixtures for what a bare machine lacks. With CI=true a missing resource fails instead of skipping."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"


def require(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def kaldi():
    require(shutil.which("compute-mfcc-feats"), "Kaldi's programs are not on PATH")


@pytest.fixture(scope="session")
def shared_data():
    require(SHARED_DATA.is_dir(), "the recordings in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def sh():
    """Run a bash command line with this checkout's commands on PATH; raise unless `check=False`."""
    path = os.pathsep.join([str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(command, cwd=None, check=True):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=cwd,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert not (check and done.returncode), f"{command}\n{done.stderr[-3000:]}"
        return done

    return run
