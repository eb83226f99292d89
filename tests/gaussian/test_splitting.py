import doctest
import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gsplit_enhance.errors import InputError
from gsplit_enhance.gaussian import (
    dominant_directions,
    eta_max,
    merge,
    normalise_directions,
    scheme_at,
    split,
    split_scheme,
)


def random_gaussians(seed, size, *batch):
    rng = np.random.default_rng(seed)
    roots = rng.standard_normal((*batch, size, size + 2))
    return rng.standard_normal((*batch, size)), roots @ roots.mT


def moments(mixture, centre, axis):
    """The first four moments of (z - centre) . axis, by Gauss-Hermite quadrature."""
    nodes, node_weights = np.polynomial.hermite_e.hermegauss(5)
    deviations = np.sqrt((mixture.covariances @ axis @ axis).clip(min=0))
    points = ((mixture.means - centre) @ axis)[:, None] + deviations[:, None] * nodes
    return np.array([mixture.weights @ points**n @ node_weights / node_weights.sum() for n in (1, 2, 3, 4)])


def split_as_in_the_paper(mean, covariance, directions, num_splits, eta, gamma):
    values, vectors = np.linalg.eigh(covariance)
    precision = np.linalg.inv(covariance)
    units = [u / np.sqrt(u @ precision @ u) for u in directions]  # (15)
    whitened = [vectors.T @ u / np.sqrt(values) for u in units]
    c = 1 / np.linalg.eigvalsh(sum(np.outer(w, w) for w in whitened)).max()
    units = [np.sqrt(c) * u for u in units]  # (16)
    k = np.arange(1, num_splits + 1)
    e = np.exp(-0.5 * k**2 * eta**2 * c)
    if gamma is None:
        gamma = max(6 * (k**2 @ e) ** 2 / (k**4 @ e) - 2 * len(units) * e.sum(), 0)  # (19)
    weights = np.array([gamma, *np.tile(e, 2 * len(units))])  # (14)
    weights /= weights.sum()
    beta = 2 * eta**2 * weights[1 : num_splits + 1] @ k**2  # (13)
    means = [mean] + [mean + sign * eta * step * u for u in units for sign in (1, -1) for step in k]  # (11)
    return weights, means, covariance - beta * sum(np.outer(u, u) for u in units)


@pytest.mark.parametrize(
    ("splits", "limit", "beta", "gamma"),
    [(1, 3**0.5, 0.64, 1.531572), (2, 1.419191, 0.902108, 1.166315), (3, 1.232251, 0.977654, 1.045334)],
)
def test_check_values(splits, limit, beta, gamma):
    scheme = split_scheme(splits, 1)
    assert [eta_max(splits), scheme.beta, scheme.gamma] == pytest.approx([limit, beta, gamma], abs=1e-6)


@pytest.mark.parametrize(
    ("splits", "count", "gamma"), list(itertools.product([1, 3], [1, 2, 5], [None, 0, 1.5]))
)
def test_equals_a_transcription_of_the_paper(splits, count, gamma):
    mean, covariance = random_gaussians(1, 4)
    directions = np.random.default_rng(2).standard_normal((count, 4))
    mixture = split(mean, covariance, directions, num_splits=splits, eta=0.5, gamma=gamma)
    expected = split_as_in_the_paper(mean, covariance, directions, splits, 0.5, gamma)
    for ours, theirs in zip(mixture, expected, strict=True):
        np.testing.assert_allclose(ours, np.broadcast_to(theirs, ours.shape), atol=1e-10)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    size=st.integers(1, 6),
    splits=st.integers(0, 8),
    count=st.integers(1, 7),
    ratio=st.floats(0, 1),
    gamma=st.none() | st.floats(0, 100),
    use_eigenvectors=st.booleans(),
)
def test_any_split_is_a_valid_mixture_with_three_matching_moments(
    seed, size, splits, count, ratio, gamma, use_eigenvectors
):
    mean, covariance = random_gaussians(seed, size)
    rng = np.random.default_rng(seed + 1)
    directions = min(count, size) if use_eigenvectors else rng.standard_normal((count, size))
    mixture = split(mean, covariance, directions, num_splits=splits, eta_ratio=ratio, gamma=gamma)
    assert mixture.weights.min() >= 0
    assert mixture.weights.sum() == pytest.approx(1)
    assert np.linalg.eigvalsh(mixture.covariances).min() > -1e-9
    axis = rng.standard_normal(size)
    np.testing.assert_allclose(moments(mixture, mean, axis)[:3], [0, axis @ covariance @ axis, 0], atol=1e-8)
    for merged, original in zip(merge(*mixture), (mean, covariance), strict=True):
        np.testing.assert_allclose(merged, original, atol=1e-9)


@pytest.mark.parametrize(
    ("splits", "count", "ratio"), [(1, 1, 0.8), (2, 1, 0.5), (3, 1, 1), (1, 2, 0.8), (1, 3, 1)]
)
def test_optimal_gamma_matches_the_fourth_moment_along_each_eigenvector(splits, count, ratio):
    mean, covariance = random_gaussians(3, 5)
    values, vectors = np.linalg.eigh(covariance)
    optimal = split(mean, covariance, count, num_splits=splits, eta_ratio=ratio)
    fourth = [moments(optimal, mean, vector)[3] for vector in vectors.T]
    np.testing.assert_allclose(fourth, 3 * values**2)
    fixed = split(mean, covariance, count, num_splits=splits, eta_ratio=ratio, gamma=5)
    assert moments(fixed, mean, vectors[:, -1])[3] != pytest.approx(fourth[-1], rel=1e-3)


@pytest.mark.parametrize("gamma", [None, 0, 0.3])
def test_no_variance_is_left_at_eta_max(gamma):
    mean, covariance = random_gaussians(4, 4, 50)
    directions = np.random.default_rng(5).standard_normal((50, 3, 4))
    mixture = split(mean, covariance, directions, num_splits=2, eta_ratio=1, gamma=gamma)
    np.testing.assert_allclose(np.linalg.eigvalsh(mixture.covariances)[..., 0], 0, atol=1e-8)


def test_one_split_has_outer_weights_of_a_sixth():
    for count in (1, 2, 3):
        expected = [1 - count / 3] + [1 / 6] * 2 * count
        np.testing.assert_allclose(split_scheme(1, count).weights, expected, atol=1e-12)


@pytest.mark.parametrize(("splits", "count", "ratio"), [(1, 4, 0.8), (2, 2, 0.8), (3, 2, 0.2)])
def test_a_negative_optimal_gamma_becomes_zero(splits, count, ratio):
    scheme = split_scheme(splits, count, ratio)
    assert scheme.gamma == scheme.weights[0] == 0


@pytest.mark.parametrize("splits", [1, 2, 3])
def test_eta_max_is_the_peak_where_beta_stays_below_one(splits):
    etas = np.linspace(0, 6, 60001)
    betas = scheme_at(splits, 1, etas, gamma=1).beta
    assert betas.max() < 1
    assert eta_max(splits, gamma=1) == pytest.approx(etas[betas.argmax()], abs=1e-4)


@pytest.mark.parametrize("setting", [{"num_splits": 0}, {"eta_ratio": 0}])
def test_no_split_returns_the_gaussian(setting):
    mean, covariance = random_gaussians(6, 3)
    for field, expected in zip(split(mean, covariance, 2, **setting), (1, mean, covariance), strict=True):
        np.testing.assert_array_equal(field, [expected])


def test_c_counts_parallel_directions():
    scaled, c = normalise_directions(np.diag([4.0, 1]), [[1e-200, 0], [-5e200, 0], [0, 1]])
    assert c == pytest.approx(0.5)
    np.testing.assert_allclose(scaled, np.sqrt(0.5) * np.array([[2, 0], [-2, 0], [0, 1]]))


def test_the_dominant_direction_of_large_matrices_is_lapacks():
    covariances = random_gaussians(10, 26, 2000)[1]
    values, vectors = np.linalg.eigh(covariances)
    found = dominant_directions(covariances)[:, 0]
    expected = np.sqrt(values[:, -1:]) * vectors[..., -1]
    np.testing.assert_allclose(found, expected * np.sign((found * expected).sum(1, keepdims=True)), atol=1e-7)


@pytest.mark.parametrize("scale", [0, 1e-200, 1, 1e200])
@pytest.mark.parametrize("shape", [np.eye(9), np.ones((9, 9)), np.diag(np.arange(9.0))], ids=np.trace)
def test_repeated_and_zero_eigenvalues(scale, shape):
    (direction,) = dominant_directions(scale * shape) / np.sqrt(scale or 1)
    largest = np.linalg.eigvalsh(shape)[-1] if scale else 0
    assert direction @ direction == pytest.approx(largest)
    np.testing.assert_allclose(shape @ direction, largest * direction, atol=1e-9)


def test_a_singular_covariance_splits_along_eigenvectors():
    np.testing.assert_allclose(dominant_directions(np.ones((2, 2)), 2), [[1, 1], [0, 0]], atol=1e-7)


@pytest.mark.parametrize("use_eigenvectors", [True, False])
def test_batch_axes_change_nothing(use_eigenvectors):
    means, covariances = random_gaussians(7, 4, 2, 3)
    directions = 2 if use_eigenvectors else np.random.default_rng(8).standard_normal((2, 4))
    batched = split(means, covariances, directions, num_splits=2)
    for index in np.ndindex(2, 3):
        for many, one in zip(
            batched, split(means[index], covariances[index], directions, num_splits=2), strict=True
        ):
            np.testing.assert_allclose(many[index], one, atol=1e-10)
    assert split(means[:0], covariances[:0], directions).means.shape == (0, 3, 5, 4)


def test_merge_of_point_masses_is_the_weighted_sample_covariance():
    rng = np.random.default_rng(9)
    weights, points = rng.uniform(size=20), rng.standard_normal((20, 3))
    merged = merge(weights, points, np.zeros((20, 3, 3)))
    np.testing.assert_allclose(merged.mean, np.average(points, 0, weights))
    np.testing.assert_allclose(merged.covariance, np.cov(points.T, aweights=weights, bias=True))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"covariance": [[1, 2], [2, 1]]}, "semi-definite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"covariance": np.eye(3)}, "shape"),
        ({"covariance": np.ones((2, 2)), "directions": [[1, 0]]}, "positive definite"),
        ({"mean": [0, np.nan]}, "finite"),
        ({"mean": np.zeros((3, 2)), "covariance": [np.eye(2)] * 2}, "broadcast"),
        ({"directions": 3}, "1 to 2 directions"),
        ({"directions": [1, 0]}, "shape"),
        ({"directions": [[0, 0]]}, "zero"),
        ({"num_splits": -1}, "at least 0"),
        ({"num_splits": 10**9}, "limit"),
        ({"eta_ratio": 1.01}, "between 0 and 1"),
        ({"eta": 1.74}, "eta_max"),
        ({"gamma": -1}, "gamma"),
    ],
)
def test_bad_arguments_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        split(**{"mean": [0, 0], "covariance": np.eye(2)} | change)


@pytest.mark.parametrize("weights", [[0, 0], [2, -1]])
def test_merge_refuses_bad_weights(weights):
    with pytest.raises(InputError, match="weights"):
        merge(weights, np.zeros((2, 1)), np.ones((2, 1, 1)))


def test_the_manual_page_runs():
    page = Path(__file__).resolve().parents[2] / "docs" / "splitting.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted
    assert not result.failed
