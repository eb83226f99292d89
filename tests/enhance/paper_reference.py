"""The paper's filter in plain float64, one hypothesis at a time, on the full joint state (x, n)."""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal


def observe(state, dct, phase_variances):
    """Mean and covariance of y at the joint state, and the Jacobian."""
    x, n = np.split(state, 2)
    s = dct.T @ (x - n)
    g = expit(s)
    phase = 4 * g * (1 - g) * phase_variances
    speech_jacobian = dct @ np.diag(g) @ dct.T
    mean = dct @ (np.logaddexp(dct.T @ x, dct.T @ n) - phase / 2)
    return mean, dct @ np.diag(phase) @ dct.T, np.hstack([speech_jacobian, np.eye(len(x)) - speech_jacobian])


def iterated_update(mean, covariance, y, space, settings):
    point = mean
    for _ in range(settings.num_iters):
        expected, phase, jacobian = observe(point, space.dct, space.phase_variances)
        expected = expected + jacobian @ (mean - point)
        spread = jacobian @ covariance @ jacobian.T + phase + settings.observation_floor * np.eye(len(y))
        gain = covariance @ jacobian.T @ np.linalg.inv(spread)
        point = mean + gain @ (y - expected)
    log_likelihood = multivariate_normal(expected, spread).logpdf(y)
    return point, covariance - gain @ spread @ gain.T, settings.likelihood_scale * log_likelihood


def split(mean, covariance, settings, eta):
    """Equations (11), (13), (14) and (19), along exact eigenvectors."""
    if not settings.num_splits:
        return [(1.0, mean, covariance)]
    count, k = settings.num_directions, np.arange(1, settings.num_splits + 1)
    values, vectors = np.linalg.eigh(covariance)
    directions = (vectors * np.sqrt(values)).T[::-1][:count]
    e = np.exp(-0.5 * k**2 * eta**2)
    gamma = settings.gamma
    if gamma is None:
        gamma = 6 * (k**2 @ e) ** 2 / (k**4 @ e) - 2 * count * e.sum()
    total = gamma + 2 * count * e.sum()
    shrunk = covariance - 2 * eta**2 * (k**2 @ e) / total * directions.T @ directions
    shifts = [
        (weight, sign * step * eta * u)
        for u in directions
        for sign in (1, -1)
        for step, weight in zip(k, e, strict=True)
    ]
    return [(weight / total, mean + shift, shrunk) for weight, shift in [(gamma, 0), *shifts]]


def hypotheses(regimes, j, state, noise, y, space, settings, eta):
    """(log weight, speech mean, speech covariance) of each posterior of regime j."""
    dim = len(y)
    dynamics = regimes.dynamics[j].astype(float) if regimes.is_dynamic else np.zeros((dim, dim))
    mean = np.concatenate([dynamics @ state[0] + regimes.offsets[j], noise[0]])
    covariance = block_diag(dynamics @ state[1] @ dynamics.T + regimes.covariances[j], np.diag(noise[1]))
    for weight, *component in split(mean, covariance, settings, eta):
        point, posterior, log_likelihood = iterated_update(*component, y, space, settings)
        yield np.log(weight) + log_likelihood, point[:dim], posterior[:dim, :dim]


def merged(weights, means, covariances):
    mean = weights @ means
    scatter = np.einsum("m,mi,mj->ij", weights, means - mean, means - mean)
    return mean, np.einsum("m,mij->ij", weights, covariances) + scatter


def run_filter(regimes, noisy, noise, space, settings, eta=0.0):
    """Filtered estimates for dynamic regimes; for static ones, with the chain smoothed."""
    state, predicted, transitions = (regimes.mean, regimes.covariance), regimes.weights, regimes.transitions
    frames = []
    for y in noisy:
        found = [
            list(hypotheses(regimes, j, state, noise, y, space, settings, eta)) for j in range(regimes.count)
        ]
        scores, means, covariances = (np.array([h[part] for row in found for h in row]) for part in range(3))
        scores = scores.reshape(regimes.count, -1)
        joint = scores + np.log(predicted)[:, None]
        weights = np.exp(joint - logsumexp(joint))
        state = merged(weights.ravel(), means, covariances)
        frames.append((weights, means, covariances, predicted))
        predicted = weights.sum(axis=1) @ transitions
    estimates, backward = [], np.ones(regimes.count)
    for weights, means, covariances, predicted in reversed(frames):
        smoothed = weights * backward[:, None]
        estimates.append(merged(smoothed.ravel(), means, covariances))
        if not regimes.is_dynamic:
            backward = transitions @ (smoothed.sum(axis=1) / predicted)
    return np.array([m for m, _ in estimates[::-1]]), np.array([np.diag(c) for _, c in estimates[::-1]])
