"""A small network and a short run of it, which adaptation's tests start from."""

from importlib.util import find_spec

import pytest
import recordings
from resources import require

from gsplit_enhance.training.sources import Collector


@pytest.fixture(scope="session")
def torch():
    require(find_spec("torch") and find_spec("onnx"), "the extra `train` is not installed")
    return __import__("torch")


@pytest.fixture(scope="session")
def collected():
    def collect(signals, rate=16000):
        collector = Collector()
        for signal in signals:
            collector.add(signal, rate)
        return collector

    return collect


@pytest.fixture(scope="session")
def short_run(torch, tmp_path_factory):
    from gsplit_enhance.training.descent import Schedule
    from gsplit_enhance.training.run import train

    def run(material, start, steps, rate):
        return train(
            material, start, Schedule(steps, 2, rate, 0), 1, tmp_path_factory.mktemp("run") / "state"
        )

    return run


@pytest.fixture(scope="session")
def small_model(short_run, collected):
    """It has heard made-up noises only, and neither the first utterance nor the last."""
    from gsplit_enhance.training.network import Design
    from gsplit_enhance.training.run import Material

    speech = collected(recordings.speech(number)[0] for number in range(1, 9))
    return short_run(Material([speech.split()]), Design((1,), (1, 2), (1,), 16, 4, 32, 16), 80, 1e-2)
