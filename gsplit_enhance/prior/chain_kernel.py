"""The forward-backward algorithm on a sparse chain, Tᵢⱼ = listed probability + leakᵢ weightⱼ."""

import numpy as np

from gsplit_enhance.prior.chain import ChainTables
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel
from gsplit_enhance.simd.lanes import exp, lane_max, lane_sum, load, maximum, splat, store, where_greater

_NEGLIGIBLE = np.float32(3e-5)
"""A regime this improbable after a frame's evidence is dropped."""
_RAREST = 1e-12
"""Floor on a predicted probability, so that evidence can always overrule the chain."""


@inline
def _list_probable(row: np.ndarray, out: np.ndarray) -> int:
    count = np.uint64(0)
    for first in range(0, len(row), LANES):
        if lane_max(load(row, first)) > 0:
            for j in range(np.uint64(first), np.uint64(first + LANES)):
                out[count] = j
                count += np.uint64(row[j] > 0)
    return int(np.int64(count))


@inline
def _predict(chain: ChainTables, previous: np.ndarray, probable: np.ndarray, out: np.ndarray) -> None:
    leaked = splat(0.0)
    for j in range(0, len(out), LANES):
        leaked += load(previous, j) * load(chain.leaks, j)
    for j in range(0, len(out), LANES):
        store(out, j, lane_sum(leaked) * load(chain.weights, j))
    for index in range(_list_probable(previous, probable)):
        i = probable[index]
        for k in range(chain.starts[i], chain.starts[i + np.uint32(1)]):
            out[chain.successors[k]] += previous[i] * chain.probabilities[k]


@inline
def _observe(evidence: np.ndarray, weights: np.ndarray, predicted: np.ndarray, out: np.ndarray) -> float:
    """out ∝ predicted × exp(evidence). Returns the log of the normaliser."""
    best, total = splat(-np.inf), splat(0.0)
    for j in range(0, len(out), LANES):
        best = maximum(best, where_greater(load(weights, j), 0.0, load(evidence, j), -np.inf))
    peak = lane_max(best)
    for j in range(0, len(out), LANES):
        store(predicted, j, maximum(load(predicted, j), _RAREST))
        joint = load(predicted, j) * exp(maximum(load(evidence, j) - peak, -45.0))
        store(out, j, where_greater(load(weights, j), 0.0, joint, 0.0))
        total += load(out, j)
    scale = np.float32(1) / lane_sum(total)
    for j in range(0, len(out), LANES):
        store(out, j, where_greater(load(out, j) * scale, _NEGLIGIBLE, load(out, j) * scale, 0.0))
    return peak - np.log(scale)


@kernel()
def forward_backward(
    evidence: np.ndarray,
    chain: ChainTables,
    posteriors: np.ndarray,
    predicted: np.ndarray,
    probable: np.ndarray,
    pairs: np.ndarray,
) -> float:
    """αₜ ∝ pₜ eₜ with pₜ = Tᵀ αₜ₋₁; then γₜ = αₜ · T rₜ₊₁ with r = γ / p. Returns the log-likelihood.

    `predicted` and `probable` are workspace. Unless it is empty, `pairs` gathers Σₜ αₜ rₜ₊₁ᵀ.
    """
    frames, size = evidence.shape
    log_likelihood = 0.0
    for j in range(size):
        predicted[0, j] = chain.weights[j]
    for t in range(frames):
        if t:
            _predict(chain, posteriors[t - 1], probable[0], predicted[t])
        log_likelihood += _observe(evidence[t], chain.weights, predicted[t], posteriors[t])

    for t in range(frames - 2, -1, -1):
        current, ratios, through_leak = posteriors[t], predicted[t + 1], splat(0.0)
        for j in range(0, size, LANES):
            later = load(posteriors[t + 1], j)
            store(ratios, j, where_greater(later, 1e-9, later / load(ratios, j), 0.0))
            through_leak += load(ratios, j) * load(chain.weights, j)
        leaked = lane_sum(through_leak)
        later_count = _list_probable(ratios, probable[1]) if len(pairs) else 0
        for index in range(_list_probable(current, probable[0])):
            i = probable[0, index]
            for later_index in range(later_count):
                pairs[i, probable[1, later_index]] += current[i] * ratios[probable[1, later_index]]
            onward = chain.leaks[i] * leaked
            for k in range(chain.starts[i], chain.starts[i + np.uint32(1)]):
                onward += chain.probabilities[k] * ratios[chain.successors[k]]
            current[i] *= max(onward, np.float32(_RAREST))
        total = splat(0.0)
        for j in range(0, size, LANES):
            total += load(current, j)
        for j in range(0, size, LANES):
            store(current, j, load(current, j) * (1.0 / splat(lane_sum(total))))
    return log_likelihood
