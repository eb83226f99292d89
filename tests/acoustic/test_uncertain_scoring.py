import tracemalloc

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from gsplit_enhance.acoustic.mixtures import Mixtures
from gsplit_enhance.acoustic.rules import MAX_PRIOR_FRACTION, RULES, speech_prior
from gsplit_enhance.acoustic.scoring import Scorer
from gsplit_enhance.errors import InputError


def random_mixtures(random, sizes, dim, variance_decades=1):
    weights = np.concatenate([random.dirichlet(np.ones(size)) for size in sizes])
    shape = len(weights), dim
    variances = 10 ** random.uniform(-variance_decades, variance_decades, shape)
    return Mixtures(weights, random.normal(size=shape), variances, np.cumsum([0, *sizes]))


def plain_scores(mixtures, features, variances):
    deviations = np.sqrt(mixtures.variances + variances[:, None])
    scores = np.log(mixtures.weights) + norm.logpdf(features[:, None], mixtures.means, deviations).sum(axis=2)
    return np.stack([logsumexp(scores[:, mixtures.rows(j)], axis=1) for j in range(mixtures.num_pdfs)], 1)


@pytest.mark.parametrize("seed", range(20))
def test_inflation_equals_the_plain_formula_at_any_size_and_range(seed):
    random = np.random.default_rng(seed)
    dim, frames = random.integers(1, 130), random.integers(1, 50)
    mixtures = random_mixtures(random, random.integers(1, 8, random.integers(1, 9)), dim, seed % 7)
    features = random.normal(0, 3, (frames, dim))
    variances = 10 ** random.uniform(-12, seed % 16, features.shape) * (random.random(features.shape) < 0.9)
    scores = Scorer(mixtures, "inflation").score(features, variances)
    np.testing.assert_allclose(scores, plain_scores(mixtures, features, variances), rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("rule", ["inflation", "posterior-over-prior"])
def test_rule_equals_its_integral_by_quadrature(rule):
    mixtures = random_mixtures(np.random.default_rng(1), [2, 3, 1], 1, 0.5)
    prior_mean, prior_variance = speech_prior(mixtures)
    mean, variance = 0.7, 0.9 * MAX_PRIOR_FRACTION * prior_variance[0]
    grid = np.linspace(-25, 25, 20001)
    weight = norm.logpdf(grid, mean, np.sqrt(variance))
    if rule == "posterior-over-prior":
        weight -= norm.logpdf(grid, prior_mean, np.sqrt(prior_variance))
    densities = plain_scores(mixtures, grid[:, None], np.zeros((len(grid), 1)))
    expected = logsumexp(densities + weight[:, None], axis=0) - logsumexp(weight)
    scores = Scorer(mixtures, rule).score(np.array([[mean]]), np.array([[variance]]))
    np.testing.assert_allclose(scores[0], expected, atol=1e-5)


@pytest.mark.parametrize(("given", "counted"), [(0.1, 0), (0.25, 0), (0.4, 0.15), (0.5, 0.25), (3, 0.25)])
def test_excess_rule_counts_the_variance_between_a_quarter_and_a_half_of_the_priors(given, counted):
    random = np.random.default_rng(6)
    mixtures, features = random_mixtures(random, [2, 3], 4), random.normal(size=(5, 4))
    _, prior_variance = speech_prior(mixtures)
    expected = Scorer(mixtures, "posterior-over-prior").score(features, counted * prior_variance)
    scores = Scorer(mixtures, "excess").score(features, given * prior_variance)
    np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("shares", "weights"),
    [
        ([0, 0, 0], [1, 1, 1]),
        ([0.3, 0.3, 0.3], [1, 1, 1]),
        ([0, 0.25, 50], np.array([1, 0.5, 0.2]) * 3 / 1.7),
    ],
)
def test_weighted_rule_shifts_weight_to_frames_with_a_sure_first_column(shares, weights):
    random = np.random.default_rng(7)
    mixtures, features = random_mixtures(random, [2, 3], 4), random.normal(size=(3, 4))
    variances = random.random((3, 4))
    variances[:, 0] = np.multiply(shares, speech_prior(mixtures)[1][0])
    expected = plain_scores(mixtures, features, 0 * variances) * np.c_[weights]
    np.testing.assert_allclose(Scorer(mixtures, "weighted").score(features, variances), expected, atol=1e-4)


def test_speech_prior_has_the_moments_of_samples_from_the_model():
    random = np.random.default_rng(2)
    mixtures = random_mixtures(random, [4, 1], 3, 0.5)
    picks = random.choice(5, 400_000, p=mixtures.weights / 2)
    samples = random.normal(mixtures.means[picks], np.sqrt(mixtures.variances[picks]))
    np.testing.assert_allclose(speech_prior(mixtures), [samples.mean(0), samples.var(0)], atol=0.02)


@pytest.mark.parametrize("rule", RULES)
def test_variances_past_the_priors_give_finite_scores(rule):
    mixtures = random_mixtures(np.random.default_rng(3), [2, 2], 39)
    variances = speech_prior(mixtures)[1] * np.array([[1], [2], [1e12]])
    assert np.isfinite(Scorer(mixtures, rule).score(np.ones((3, 39)), variances)).all()


@pytest.mark.parametrize("rule", ["tempered", "weighted"])
def test_a_long_utterance_is_scored_in_flat_memory_with_the_same_result(rule):
    random = np.random.default_rng(4)
    scorer = Scorer(random_mixtures(random, [1] * 2000, 2), rule)
    features, variances = random.normal(size=(10_000, 2)), random.random((10_000, 2))
    whole, row = scorer.score(features, variances), 0
    tracemalloc.start()
    for block in scorer.score_in_blocks(features, variances):
        assert np.array_equal(block, whole[row : row + len(block)])
        row += len(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row == len(whole)
    assert peak < whole.nbytes / 5


@pytest.mark.parametrize(
    ("features", "variances", "message"),
    [
        (np.zeros((4, 2)), np.zeros((4, 2)), "dimension 2, but the model has dimension 3"),
        (np.zeros((4, 3)), np.zeros((5, 3)), "shape"),
        (np.zeros((4, 3)), -np.ones(3), "negative"),
        (np.full((4, 3), np.nan), np.zeros(3), "NaN"),
        (np.full((4, 3), 1e30), np.zeros(3), "limit"),
    ],
)
def test_bad_frames_are_refused(features, variances, message):
    with pytest.raises(InputError, match=message):
        Scorer(random_mixtures(np.random.default_rng(5), [2], 3)).score(features, variances)
