"""The band network, which estimates clean cepstra from noisy ones."""

import numpy as np
import pytest
import recordings
from scipy.signal import resample_poly

from gsplit_enhance import MfccOptions, compute_mfcc
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.band_graph import BandGraph
from gsplit_enhance.spectral.band_map import band_map
from gsplit_enhance.spectral.grid import BANDS

UNTRAINED_FOR = MfccOptions(
    use_energy=False, sample_frequency=11025, num_mel_bins=26, num_ceps=16, window_type="hamming"
)
each_front_end = pytest.mark.parametrize(
    "options", [BANDS, MfccOptions(use_energy=False, sample_frequency=8000), UNTRAINED_FOR]
)


def cepstra(samples, options):
    samples = resample_poly(samples, int(options.sample_frequency), recordings.RATE)
    return CepstralSpace(options).to_orthonormal(compute_mfcc(samples, options))


@each_front_end
def test_white_noise_is_flat_in_the_heard_bands_and_far_lower_in_the_others(options):
    noise = np.random.default_rng(0).normal(0, 1000, 5 * int(options.sample_frequency))
    geometry, white = band_map(options), CepstralSpace(options).to_orthonormal(compute_mfcc(noise, options))
    bands, heard = white.mean(axis=0) @ geometry.into + geometry.offset, geometry.heard > 0
    assert bands[heard].std() < 0.2
    assert (bands[~heard] < bands[heard].min() - 10).all()


@each_front_end
def test_the_estimate_is_closer_to_clean_speech_at_any_level(options):
    clean, noisy = (cepstra(x, options) for x in (recordings.speech(1)[0], recordings.in_noise(1, 5)))
    graph, gain = BandGraph(options), 90 * np.eye(options.num_ceps, dtype=np.float32)[0]
    means, variances = graph(noisy)
    assert (means - clean).var(axis=0).sum() < 0.6 * (noisy - clean).var(axis=0).sum()
    louder = graph(noisy + gain)
    np.testing.assert_allclose(louder.means - gain, means, atol=0.1)
    np.testing.assert_allclose(louder.variances, variances, rtol=0.05)


@pytest.mark.parametrize("frames", [1, 2, 3, 17])
def test_a_few_frames_give_as_many_finite_ones(frames):
    means, variances = BandGraph(BANDS)(cepstra(recordings.in_noise(0, 5), BANDS)[:frames])
    assert means.shape == variances.shape == (frames, 40)
    assert np.isfinite(means).all()
    assert (variances > 0).all()
