"""The shipped cepstral models' quality on real speech. Each limit is a little beyond what it measures."""

import pytest
import recordings
from scipy.signal import resample_poly

from gsplit_enhance import Enhancer, compute_mfcc, load_model
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.evaluation.by_distance import Distances
from gsplit_enhance.frontend.space import CepstralSpace

each_model = pytest.mark.parametrize("name", ["8k", "16k", "hires"])


def distances(name, snr, **settings):
    """Before and after, in orthonormal cepstra, and after with variances. An SNR of None is clean speech."""
    model = load_model(f"builtin:{name}")
    front_end, enhancer = model.front_end, Enhancer(model, **settings)
    space, (before, after, scaled) = CepstralSpace(front_end), (Distances() for _ in range(3))
    for number in range(4):
        speech = recordings.speech(number)[0]
        clean, noisy = (
            compute_mfcc(resample_poly(samples, int(front_end.sample_frequency), recordings.RATE), front_end)
            for samples in (speech, speech if snr is None else recordings.in_noise(number, snr))
        )
        means, variances = enhancer.enhance(noisy)
        before.add(space.to_orthonormal(noisy - clean))
        after.add(space.to_orthonormal(means - clean))
        scaled.add(means - clean, variances)
    return before.root_mean_square, after.root_mean_square, scaled.calibration.mean()


@each_model
def test_the_option_file_gives_the_models_front_end(name):
    assert read_mfcc_config(f"builtin:{name}") == load_model(f"builtin:{name}").front_end


@pytest.mark.parametrize(
    ("name", "snr", "most", "most_without_the_band_network"),
    [
        ("8k", 15, 0.68, 0.755),
        ("8k", 0, 0.71, 0.815),
        ("16k", 15, 0.65, 0.72),
        ("16k", 0, 0.685, 0.78),
        ("hires", 15, 0.715, 0.895),
        ("hires", 0, 0.735, 0.855),
    ],
)
def test_the_share_of_the_distance_that_is_left(name, snr, most, most_without_the_band_network):
    before, after, _ = distances(name, snr)
    assert after / before < most
    assert (
        after / before < distances(name, snr, general_weight=0.0)[1] / before < most_without_the_band_network
    )


@pytest.mark.parametrize(("name", "most"), [("8k", 0.61), ("16k", 0.53), ("hires", 0.37)])
def test_clean_speech_is_left_nearly_as_it_is(name, most):
    assert distances(name, None)[1] < most


@each_model
@pytest.mark.parametrize("snr", [None, 15, 0])
def test_the_variances_are_near_the_squared_errors(name, snr):
    assert 1 / 1.5 < distances(name, snr)[2] < 1.5


@each_model
def test_so_are_those_of_the_accurate_preset_alone_on_clean_speech(name):
    assert 1 / 1.5 < distances(name, None, general_weight=0.0)[2] < 1.5
