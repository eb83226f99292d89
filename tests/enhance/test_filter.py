"""The kernel against the float64 transcription."""

from dataclasses import replace

import numpy as np
import pytest
from paper_reference import observe, run_filter

from gsplit_enhance import MfccOptions
from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.kernel.arguments import Noise
from gsplit_enhance.enhance.presets import PRESETS
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.gaussian import split_scheme
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd.target import Target

PAPER, ACCURATE = PRESETS["paper"].settings, PRESETS["accurate"].settings


def problem(count, dynamic, dim=13, channels=23, loud_noise=False):
    """Random regimes whose leading eigenvalues stand clear, so that power iteration finds them."""
    rng = np.random.default_rng(count)
    space = CepstralSpace(MfccOptions(num_ceps=dim, num_mel_bins=channels, use_energy=False))
    rotations = np.linalg.qr(np.eye(dim) + rng.normal(0, 0.1, (count, dim, dim)))[0]
    covariances = (rotations * np.r_[16, 3, np.full(dim - 2, 0.3)]) @ rotations.mT
    transitions = rng.dirichlet(np.ones(count), count) * 0.9
    arrays = (
        rng.dirichlet(np.full(count, 5)),
        np.tile(np.arange(count, dtype=np.int32), (count, 1)),
        transitions,
        rng.normal(0, 0.03, (count * dynamic, dim, dim)) + 0.3 * np.eye(dim),
        rng.normal(0, 1, (count, dim)) * np.r_[5, np.ones(dim - 1)],
        covariances,
        np.zeros(dim),
        np.eye(dim),
    )
    regimes = Regimes(*(a if a.dtype == np.int32 else a.astype(np.float32) for a in arrays))
    noise = rng.normal(0, 1, dim), np.r_[0.4, 40 if loud_noise else 0.3, np.full(dim - 2, 0.2)]
    clean = regimes.offsets[rng.integers(count, size=11)] + rng.normal(0, 0.7, (11, dim))
    noisy = [observe(np.r_[x, noise[0]], space.dct, space.phase_variances)[0] for x in clean]
    return regimes, np.array(noisy) + rng.normal(0, 0.3, clean.shape), noise, space


def filtered(regimes, noisy, noise, space, settings):
    return Filter(regimes, space, settings).run(noisy, Noise(noise[0][None], noise[1][None]))


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ({"count": 16, "dynamic": True}, PAPER),
        ({"count": 5, "dynamic": True, "loud_noise": True}, PAPER),
        ({"count": 19, "dynamic": True}, replace(PAPER, num_splits=2, num_iters=3, eta_ratio=0.5)),
        ({"count": 3, "dynamic": True}, replace(PAPER, num_splits=0, num_iters=1)),
        ({"count": 3, "dynamic": True}, replace(PAPER, gamma=0.2)),
        ({"count": 4, "dynamic": True}, replace(PAPER, num_directions=2)),
        ({"count": 4, "dynamic": True, "loud_noise": True}, replace(PAPER, num_directions=2)),
        ({"count": 3, "dynamic": True, "dim": 40, "channels": 40}, PAPER),
        ({"count": 35, "dynamic": False}, ACCURATE),
        ({"count": 18, "dynamic": False}, replace(ACCURATE, num_splits=1, num_iters=2)),
    ],
)
def test_kernel_equals_the_transcription(shape, settings):
    case = problem(**shape)
    eta = split_scheme(settings.num_splits, settings.num_directions, settings.eta_ratio, settings.gamma).eta
    means, variances = run_filter(*case, settings, eta)
    found = filtered(*case, settings)
    assert np.abs(means - case[1]).max() > 1  # The filter has real work to do.
    np.testing.assert_allclose(found.means, means, atol=1e-2)
    np.testing.assert_allclose(found.variances, variances, atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize(("dynamic", "settings"), [(True, PAPER), (False, ACCURATE)])
def test_processors_of_either_register_width_agree(dynamic, settings, monkeypatch):
    case, found = problem(35, dynamic), []
    for lanes in (8, 16):
        monkeypatch.setattr(Target, "register_lanes", lanes)
        found.append(filtered(*case, settings))
    np.testing.assert_allclose(*found, atol=1e-3, rtol=1e-3)


def test_iterations_change_nothing_where_the_model_is_linear():
    regimes, noisy, (mean, variances), space = problem(16, True)
    inaudible = mean - 200 * np.eye(13)[0], variances
    once, often = (filtered(regimes, noisy, inaudible, space, replace(PAPER, num_iters=n)) for n in (1, 5))
    np.testing.assert_allclose(once.means, often.means, atol=1e-3)
    np.testing.assert_allclose(once.variances, often.variances, atol=1e-4)
    np.testing.assert_allclose(once.means, noisy, atol=0.5)
