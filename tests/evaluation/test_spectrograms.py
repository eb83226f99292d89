import io

import numpy as np
import pytest

from gsplit_enhance.evaluation.spectrograms import draw_spectrograms, mel_decibels, mel_deviations
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace


@pytest.mark.parametrize("use_energy", [False, True])
def test_a_tone_shows_at_its_frequency_and_level(use_energy):
    options = MfccOptions(sample_frequency=8000, use_energy=use_energy, htk_compat=True, dither=0)
    space = CepstralSpace(options)
    tone = 100 * np.sin(2 * np.pi * space.mel_centres[9] / 8000 * np.arange(800))
    quiet, loud = (mel_decibels(space, compute_mfcc(gain * tone, options)) for gain in (1, 10))
    assert (quiet.argmax(axis=1) == 9).all()
    np.testing.assert_allclose(loud - quiet, 20, atol=0.1)


def test_deviations_match_sampling_and_titles_stay_text():
    space = CepstralSpace(MfccOptions(use_energy=False))
    rng = np.random.default_rng(0)
    variances = rng.uniform(1, 50, (1, 13))
    samples = rng.normal(size=(20000, 13)) * np.sqrt(variances)
    np.testing.assert_allclose(
        mel_deviations(space, variances)[0], mel_decibels(space, samples).std(0), rtol=0.03
    )
    draw_spectrograms(space.options, {"noisy": samples[:1]}, variances, r"$\nonsense{$").savefig(io.BytesIO())
