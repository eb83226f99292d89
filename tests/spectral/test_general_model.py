"""The shipped models' quality on real speech. Each limit is a little beyond what it measures."""

import numpy as np
import pytest
import recordings
from recordings import RATE
from scipy.signal import resample_poly

from gsplit_enhance import FbankOptions, MfccOptions
from gsplit_enhance.evaluation.by_distance import Distances
from gsplit_enhance.evaluation.subjects import Utterance, plain_features
from gsplit_enhance.spectral.grid import BANDS

NUMBERS = range(4)
CONDITIONS = {
    "clean": lambda number: recordings.speech(number)[0],
    "15 dB": lambda number: recordings.in_noise(number, 15),
    "0 dB": lambda number: recordings.in_noise(number, 0),
    "room": recordings.in_room,
}


def distances(enhancer, condition, front_end):
    """Before and after, on audio at the front end's rate."""
    before, after, rate = Distances(), Distances(), int(front_end.sample_frequency)
    for number in NUMBERS:
        clean, noisy = (resample_poly(CONDITIONS[name](number), rate, RATE) for name in ("clean", condition))
        reference, heard = (
            plain_features(Utterance("", samples, rate), front_end) for samples in (clean, noisy)
        )
        means, variances = enhancer.features(noisy, front_end)
        before.add(heard - reference)
        after.add(means - reference, variances)
    return before, after


@pytest.mark.parametrize(
    ("condition", "front_end", "most"),
    [
        ("15 dB", BANDS, 0.635),
        ("0 dB", BANDS, 0.665),
        ("room", BANDS, 0.625),
        ("0 dB", MfccOptions(sample_frequency=8000, cepstral_lifter=0), 0.71),
        ("0 dB", FbankOptions(sample_frequency=44100, high_freq=7600, num_mel_bins=80), 0.7),
    ],
)
def test_the_share_of_the_distance_that_is_left(enhancer, condition, front_end, most):
    before, after = distances(enhancer, condition, front_end)
    assert after.root_mean_square / before.root_mean_square < most


def test_clean_speech_is_left_nearly_as_it_is(enhancer):
    assert distances(enhancer, "clean", BANDS)[1].root_mean_square < 0.145
    clean = recordings.speech(0)[0]
    assert (enhancer.audio(clean, RATE) - clean).std() < 0.01 * clean.std()


@pytest.mark.parametrize("condition", ["clean", "15 dB", "0 dB"])
@pytest.mark.parametrize("front_end", [MfccOptions(), BANDS, FbankOptions(num_mel_bins=80)])
def test_the_variances_are_near_the_squared_errors(enhancer, condition, front_end):
    assert 0.7 < distances(enhancer, condition, front_end)[1].calibration.mean() < 1.3


def test_audio_comes_closer_and_the_speech_keeps_its_level(enhancer):
    for number, most in enumerate((0.39, 0.7, 0.64, 0.41)):
        clean, noisy = recordings.speech(number)[0], recordings.in_noise(number, 5)
        enhanced = enhancer.audio(noisy, RATE, 1)
        assert (enhanced - clean).std() / (noisy - clean).std() < most
        assert abs(20 * np.log10(enhancer.audio(noisy, RATE) @ clean / (clean @ clean))) < 1.9


@pytest.mark.parametrize(("condition", "most"), [("15 dB", 0.87), ("0 dB", 0.705), ("room", 0.85)])
def test_the_live_models_distance_and_variances(live, condition, most):
    before, after = distances(live, condition, BANDS)
    assert after.root_mean_square / before.root_mean_square < most
    assert 0.8 < after.calibration.mean() < 1.3
