"""Each estimator against the integral that it approximates."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from gsplit_enhance.acoustic import global_uncertainty
from gsplit_enhance.acoustic.global_uncertainty import GlobalUncertaintyEstimator
from gsplit_enhance.acoustic.mixtures import Mixtures, Occupancy
from gsplit_enhance.acoustic.statistics import Accumulator, MmiAccumulator

MIXTURE = Mixtures(
    np.array([0.5, 0.3, 0.2]),
    np.array([[0.0, 0.5], [1.2, -0.4], [-1.0, 1.0]]),
    np.array([[1.0, 0.6], [0.7, 1.4], [1.5, 0.9]]),
    np.array([0, 3]),
)
SINGLE_DENSITIES = dataclasses.replace(MIXTURE, weights=np.ones(3), starts=np.arange(4))
FRAMES = np.array([[0.3, 0.1], [-0.8, 1.2], [1.0, -0.6]])
UNCERTAINTY = np.array([[1.0, 0.5], [0.3, 1.0], [0.8, 0.8]])


def log_joint(mixture, points):
    deviations = np.sqrt(mixture.variances)
    return np.log(mixture.weights) + norm.logpdf(points[:, None], mixture.means, deviations).sum(axis=2)


def quadrature(frames, variances):
    """Gauss-Hermite points and weights for the sum of the frames' distributions, in two dimensions."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    points = frames[:, None] + grid * np.sqrt(variances)[:, None]
    return points.reshape(-1, 2), np.tile(np.outer(weights, weights).ravel() / (2 * np.pi), len(frames))


def moments(shares, points):
    return shares.sum(axis=0), shares.T @ points, shares.T @ points**2


def exact_moments(mixture, points, weights):
    return moments(weights[:, None] * softmax(log_joint(mixture, points), axis=1), points)


def accumulate(mixture, frames, variances, max_approx=False):
    accumulator = Accumulator(mixture, max_approx)
    accumulator.add(frames, variances, Occupancy.of_alignment(np.zeros(len(frames), int)))
    return accumulator.statistics()[:3]


def errors(statistics, exact):
    return np.array([np.abs(ours - theirs).max() for ours, theirs in zip(statistics, exact, strict=True)])


def parameters(counts, sums, squares):
    means = sums / counts[:, None]
    return counts / counts.sum(), means, squares / counts[:, None] - means**2


def ml_statistics(variances):
    return accumulate(MIXTURE, FRAMES, variances)


def mmi_denominator(variances):
    accumulator = MmiAccumulator(SINGLE_DENSITIES, 100 * MIXTURE.weights)
    accumulator.add(FRAMES, variances, Occupancy.of_alignment(np.array([0, 2, 1])))
    return accumulator.statistics().denominator[:3]


@pytest.mark.parametrize("estimator", [ml_statistics, mmi_denominator])
def test_error_against_quadrature_falls_as_the_square_of_the_uncertainty(estimator):
    large, small = (
        errors(estimator(u), exact_moments(MIXTURE, *quadrature(FRAMES, u)))
        for u in (0.04 * UNCERTAINTY, 0.01 * UNCERTAINTY)
    )
    assert (large < 2e-3).all()
    np.testing.assert_allclose(large / small, 16, rtol=0.15)


def test_mmi_numerator_and_criterion_of_single_densities():
    labels = np.array([0, 2, 1])
    accumulator = MmiAccumulator(SINGLE_DENSITIES, 100 * MIXTURE.weights)
    accumulator.add(FRAMES, UNCERTAINTY, Occupancy.of_alignment(labels))
    numerator, _, criterion = accumulator.statistics()
    points, weights = quadrature(FRAMES, UNCERTAINTY)
    shares = weights[:, None] * np.eye(3)[np.repeat(labels, len(points) // 3)]
    assert (errors(numerator[:3], moments(shares, points)) < 1e-6).all()
    posteriors = softmax(log_joint(MIXTURE, FRAMES), axis=1)[range(3), labels]
    assert criterion == pytest.approx(np.log(posteriors).mean(), abs=1e-6)


def test_corrections_bring_39_dimensional_estimates_closer_to_monte_carlo():
    random = np.random.default_rng(0)
    variances = random.uniform(0.7, 1.4, (4, 39))
    mixture = Mixtures(
        np.array([0.4, 0.3, 0.2, 0.1]), random.normal(0, 0.3, (4, 39)), variances, np.array([0, 4])
    )
    frames, uncertainty = random.normal(size=(40, 39)), random.uniform(0, 0.1, (40, 39))
    noise = random.normal(size=(500, 40, 39)) * np.sqrt(uncertainty)
    points = (frames + np.concatenate([noise, -noise])).reshape(-1, 39)
    exact = exact_moments(mixture, points, np.full(len(points), 1 / 1000))
    shares = softmax(log_joint(mixture, frames), axis=1)
    counts, sums, squares = moments(shares, frames)
    uncorrected = errors((counts, sums, squares + shares.T @ uncertainty), exact)
    assert (errors(accumulate(mixture, frames, uncertainty), exact) < uncorrected / 2).all()


def test_maximum_approximation_adds_the_uncertainty_to_the_variances():
    frames, uncertainty = np.random.default_rng(1).normal(0, 1.5, (300, 2)), np.array([0.3, 2.0])
    best = log_joint(MIXTURE, frames).argmax(axis=1)
    weights, means, variances = parameters(*accumulate(MIXTURE, frames, uncertainty, max_approx=True))
    for k in range(3):
        assert weights[k] == pytest.approx(np.mean(best == k))
        np.testing.assert_allclose(means[k], frames[best == k].mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(variances[k], frames[best == k].var(axis=0) + uncertainty, atol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_large_uncertainty_keeps_counts_and_variances_positive_and_conserves_moments(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(2, 12), random.integers(1, 45)
    means, variances = random.normal(size=shape) / np.sqrt(shape[1]), random.uniform(0.5, 2, shape)
    mixture = Mixtures(random.dirichlet(np.ones(shape[0])), means, variances, np.array([0, shape[0]]))
    frames = random.normal(size=(1 + 50 * (seed % 2), shape[1]))
    uncertainty = 10.0 ** (seed % 9 - 2) * random.random(frames.shape)
    counts, sums, squares = accumulate(mixture, frames, uncertainty)
    assert (counts >= 0).all()
    seen = counts > 0
    assert (parameters(counts[seen], sums[seen], squares[seen])[2] > 0).all()
    assert counts.sum() == pytest.approx(len(frames))
    np.testing.assert_allclose(sums.sum(axis=0), frames.sum(axis=0), atol=1e-3 * np.sqrt(uncertainty.max()))
    np.testing.assert_allclose(squares.sum(axis=0), (frames**2 + uncertainty).sum(axis=0), rtol=1e-3)


def noisy_samples(count, uncertainty):
    random = np.random.default_rng(2)
    picks = random.choice(3, count, p=MIXTURE.weights)
    return random.normal(MIXTURE.means[picks], np.sqrt(MIXTURE.variances[picks] + uncertainty))


def estimate_uncertainty(utterances):
    estimator = GlobalUncertaintyEstimator(MIXTURE)
    for frames in utterances:
        estimator.add(frames, Occupancy.of_alignment(np.zeros(len(frames), int)))
    return estimator.estimate()


def test_global_uncertainty_maximises_the_likelihood_found_by_quadrature():
    frames = noisy_samples(100, [0.8, 0.4])

    def cost(uncertainty):
        points, weights = quadrature(frames, np.broadcast_to(uncertainty, frames.shape))
        densities = np.exp(logsumexp(log_joint(MIXTURE, points), axis=1))
        return -np.log((weights * densities).reshape(len(frames), -1).sum(axis=1)).sum()

    best = minimize(cost, [0.5, 0.5], bounds=[(0, 3)] * 2).x
    np.testing.assert_allclose(estimate_uncertainty([frames]), best, atol=0.02)


def test_global_uncertainty_recovers_added_noise_from_a_subset_of_all_utterances(monkeypatch):
    monkeypatch.setattr(global_uncertainty, "MAX_FRAMES", 30_000)
    frames = noisy_samples(100_000, [0.8, 0.0])
    quiet_first = frames[np.argsort(np.abs(frames[:, 0]))]
    np.testing.assert_allclose(estimate_uncertainty(np.split(quiet_first, 100)), [0.8, 0], atol=0.05)


def test_expected_log_likelihood_only_falls_with_uncertainty():
    """Why the global vector maximises the marginal likelihood and not the other estimators' criterion."""
    frames, criteria = noisy_samples(60, 0), []
    for uncertainty in 0, 0.03, 0.3, 1:
        points, weights = quadrature(frames, np.full(frames.shape, uncertainty))
        new_weights, _, variances = parameters(*exact_moments(MIXTURE, points, weights))
        criteria.append(new_weights @ (np.log(new_weights) - 0.5 * np.log(variances).sum(axis=1)))
    assert (np.diff(criteria) < 0).all()
