"""The scripts that make the built-in networks for archives, on a few recordings."""

from dataclasses import replace

import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT
from scipy.signal import resample_poly

from gsplit_enhance import compute_mfcc, load_model
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.band_map import band_map
from gsplit_enhance.spectral.graph import open_session
from gsplit_enhance.spectral.grid import BANDS

RECIPES = ROOT / "recipes/builtin-priors"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    tables = {
        name: [recordings.speech(number)[0] for number in (0, 1)] for name in ("transcribed", "readers")
    }
    tables |= dict.fromkeys(["volunteers", "digits"], tables["readers"]) | {"noise": [recordings.noise(0)]}
    for name, signals in tables.items():
        (folder / name).mkdir()
        paths = [folder / name / f"{number}.wav" for number in range(len(signals))]
        for path, samples in zip(paths, signals, strict=True):
            soundfile.write(path, samples.astype(np.int16), 16000)
        (folder / name / "wav.scp").write_text("".join(f"k{path.stem} {path}\n" for path in paths))
    return folder


def test_the_hires_recipe_makes_a_model_like_the_shipped_one(sh, data):
    sh(f"python {RECIPES}/train_hires.py --steps=3 . hires.mdl", data)
    made, shipped = load_model(data / "hires.mdl"), load_model("builtin:hires")
    assert (made.front_end, made.settings) == (shipped.front_end, shipped.settings)
    assert made.tracker.inner.shape == shipped.tracker.inner.shape


def test_two_steps_of_the_band_recipe_give_a_graph_that_lowers_noise_more_than_speech(sh, data, torch):
    sh(f"python {RECIPES}/train_bands.py --steps=2 . bands.onnx", data)
    geometry = band_map(BANDS)
    clean, noisy = (
        compute_mfcc(x, BANDS)[:200] for x in (recordings.speech(2)[0], recordings.in_noise(2, 10))
    )
    inputs = {"bands": (noisy @ geometry.into + geometry.offset)[None], "detail": geometry.detail}
    (corrections,), _ = open_session((data / "bands.onnx").read_bytes()).run(None, inputs)
    assert np.corrcoef(corrections.ravel(), ((clean - noisy) @ geometry.into).ravel())[0, 1] > 0.5


def test_training_sees_the_cepstra_that_each_front_end_gives(torch):
    from gsplit_enhance.training.band_losses import FRONT_ENDS, BandObjective
    from gsplit_enhance.training.losses import Objective

    objective, audio = BandObjective(Objective(None)), recordings.in_noise(0, 10)
    parts = objective.spectral.analysis.squared_parts(torch.from_numpy(np.append(audio[:1], audio))[None])
    for options, front_end in zip(FRONT_ENDS, objective.front_ends, strict=True):
        plain = replace(options, use_energy=False, dither=0)
        found = front_end(parts)[0].numpy()
        features = compute_mfcc(resample_poly(audio, int(plain.sample_frequency), 16000), plain)
        wanted = CepstralSpace(plain).to_orthonormal(features)[: len(found)]
        assert (found - wanted).std(axis=0).max() < 0.05 * wanted.std(axis=0).max()
        assert np.abs((found - wanted).mean(axis=0)[1:]).max() < 0.2
