import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from gsplit_enhance.prior import em
from gsplit_enhance.prior.chain import Chain
from gsplit_enhance.prior.start import initial_regimes
from gsplit_enhance.simd.memory import padded

DYNAMICS = np.array([[[0.5, 0.2], [0.0, 0.3]], [[-0.3, 0.0], [0.1, 0.6]]])
OFFSETS = np.array([[5.0, 0.0], [-5.0, 2.0]])


def sampled(frames, seed):
    rng, rows, regime = np.random.default_rng(seed), [np.zeros(2)], 0
    for _ in range(frames):
        regime ^= rng.random() < 0.1
        rows.append(DYNAMICS[regime] @ rows[-1] + OFFSETS[regime] + rng.normal(0, 0.7, 2))
    return np.array(rows[1:], np.float32)


def trained(utterances, count, dynamic, passes, seed=0):
    regimes, history = initial_regimes(utterances, count, dynamic, np.random.default_rng(seed)), []
    for _ in range(passes):
        statistics = em.accumulate(regimes, utterances)
        regimes = em.update(regimes, statistics)
        history.append(statistics.log_likelihood / statistics.frames)
    return regimes, history


def test_em_climbs_to_the_parameters_that_made_the_data():
    regimes, history = trained([sampled(5000, seed) for seed in range(2)], 2, True, 15)
    order = np.argsort(-regimes.offsets[:, 0])
    assert np.diff(history).min() > -1e-3
    np.testing.assert_allclose(regimes.dynamics[order], DYNAMICS, atol=0.05)
    np.testing.assert_allclose(regimes.offsets[order], OFFSETS, atol=0.2)
    np.testing.assert_allclose(regimes.covariances, np.tile(0.49 * np.eye(2), (2, 1, 1)), atol=0.1)
    np.testing.assert_allclose(regimes.transitions, [[0.9, 0.1], [0.1, 0.9]], atol=0.02)


@pytest.mark.parametrize("dynamic", [True, False])
def test_e_step_equals_the_sum_over_all_paths(dynamic):
    regimes, _ = trained([sampled(300, 0)], 3, dynamic, 1)
    regimes = replace(
        regimes,
        covariances=30 * regimes.covariances,
        successor_probabilities=0.7 * regimes.successor_probabilities,
    )
    x = sampled(6, 1)
    predicted = regimes.offsets + (
        np.einsum("jab,tb->tja", regimes.dynamics, np.r_[x[:1], x[:-1]]) if dynamic else np.zeros((6, 1, 1))
    )
    densities = np.array(
        [
            [multivariate_normal(predicted[t, j], regimes.covariances[j]).pdf(x[t]) for j in range(3)]
            for t in range(6)
        ]
    )
    total, occupancy, moves = 0, np.zeros((6, 3)), np.zeros((3, 3))
    for path in map(np.array, itertools.product(range(3), repeat=6)):
        weight = (
            regimes.weights[path[0]]
            * regimes.transitions[path[:-1], path[1:]].prod()
            * densities[range(6), path].prod()
        )
        total += weight
        occupancy[range(6), path] += weight
        np.add.at(moves, (path[:-1], path[1:]), weight)
    statistics = em.accumulate(regimes, [x])
    assert statistics.log_likelihood == pytest.approx(np.log(total), abs=1e-3)
    np.testing.assert_allclose(statistics.moves, moves / total, atol=1e-3)
    np.testing.assert_allclose(statistics.moments[:, 0, 0], occupancy.sum(axis=0) / total, atol=1e-3)
    np.testing.assert_allclose(
        Chain(regimes).smooth(padded(np.log(densities)))[0][:, :3], occupancy / total, atol=1e-3
    )


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("frames", [sampled(20, 0), np.ones((50, 2), np.float32)], ids=["few", "constant"])
def test_starved_regimes_stay_valid(frames, dynamic):
    regimes, history = trained([frames], 40, dynamic, 5)
    assert np.isfinite(history).all()
    assert np.linalg.eigvalsh(regimes.covariances).min() > 0
    assert regimes.weights.min() > 0
    np.testing.assert_allclose(regimes.transitions.sum(axis=1), 1, atol=1e-5)
