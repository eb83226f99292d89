"""Short runs, judged on utterances that they have not heard, by the run time's own filter banks.

Each limit is a little beyond what it measures.
"""

import numpy as np
import pytest
import recordings

from gsplit_enhance import AudioEnhancer, compute_fbank
from gsplit_enhance.corpus.mixing import add_noise
from gsplit_enhance.frontend.options import FbankOptions

OPTIONS = FbankOptions(dither=0)
HEARD, UNHEARD = range(1, 9), (0, 9)


def siren(seconds, seed):
    """Harmonics that glide like a voice's, so a network must be taught that they are noise."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * 16000) / 16000
    phase = 2 * np.pi * np.cumsum(620 + 150 * np.sin(2 * np.pi * (1.3 * time + rng.random()))) / 16000
    return 1000 * sum(np.sin(k * phase) for k in range(1, 6)) + rng.normal(0, 30, len(time))


def mixed(number, noise, snr):
    speech = recordings.speech(number)[0]
    return add_noise(speech, noise, snr, 16000, np.random.default_rng(number)).astype(np.float32)


def error_left(model, noise, numbers=UNHEARD):
    """The squared error of the log mel energies at 5 dB, after CMN, as a share of the noisy ones'."""
    errors = []
    for number in numbers:
        clean, noisy = compute_fbank(recordings.speech(number)[0], OPTIONS), mixed(number, noise, 5)
        found = AudioEnhancer(model).features(noisy, OPTIONS).means, compute_fbank(noisy, OPTIONS)
        errors.append([(features - clean).var(axis=0).mean() for features in found])
    return np.divide(*np.sum(errors, axis=0))


def test_a_short_run_removes_noises_that_it_has_not_heard(small_model):
    assert np.mean([error_left(small_model, recordings.noise(number)) for number in range(3)]) < 0.83


@pytest.mark.parametrize(("given", "most_left"), [("noise", 0.86), ("speech noise noisy", 0.9)])
def test_adaptation_learns_a_sites_noise(small_model, short_run, collected, given, most_left):
    from gsplit_enhance.training.adaptation import site_material

    site_noise = siren(12, 0)
    material = site_material(
        small_model,
        [collected(recordings.speech(number)[0] for number in HEARD)] * ("speech" in given),
        collected([site_noise]) if "noise" in given else None,
        collected(mixed(number, site_noise, 15) for number in HEARD) if "noisy" in given else None,
    )
    adapted = short_run(material, small_model, 20, 3e-3)
    assert error_left(adapted, siren(8, 1)) / error_left(small_model, siren(8, 1)) < most_left
