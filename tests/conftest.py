"""Shared fixtures."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import gsplit_enhance.cli  # noqa: F401  (one BLAS thread, as in the commands: the count changes rounding)

# isort: split
import numpy as np
import pytest
from resources import ROOT, benchmark_recordings, require

from gsplit_enhance import MfccOptions, compute_mfcc, train_model
from gsplit_enhance.corpus.mixing import add_noise
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech


@pytest.fixture(scope="session")
def kaldi():
    require(shutil.which("compute-mfcc-feats"), "Kaldi's programs are not on PATH")


@pytest.fixture(scope="session")
def shared_data():
    return benchmark_recordings()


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


class Toy:
    """Synthetic speech under one front end, and small models trained on it."""

    def __init__(self, **options):
        self.options = MfccOptions(**{"sample_frequency": 8000, "use_energy": False, "dither": 0} | options)
        self.rate = int(self.options.sample_frequency)
        self.train = [self.features(synthetic_speech(seed, self.rate)) for seed in range(40)]
        self.speech = synthetic_speech(1000, self.rate)
        noise = synthetic_noise("pink", 1, self.rate)
        self.mixture = add_noise(self.speech, noise, 5, self.rate, np.random.default_rng(0))
        self.clean, self.noisy = self.features(self.speech), self.features(self.mixture)
        self._models = {}

    def features(self, samples):
        return compute_mfcc(samples, self.options)

    def model(self, preset):
        if preset not in self._models:
            self._models[preset] = train_model(
                self.train, self.options, preset, num_passes=4, tracker_steps=300
            )
        return self._models[preset]

    def error(self, features):
        """Squared distance to the clean features after CMN, in units of their variance."""
        difference = features - self.clean
        return (difference.var(axis=0) / self.clean.var(axis=0)).mean()


@pytest.fixture(scope="session")
def make_toy():
    return Toy


@pytest.fixture(scope="session")
def toy():
    return Toy()
