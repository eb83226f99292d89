"""The filter with static regimes, a block of which fills the vector lanes.

They predict the same for every frame, so the frames of a span share the update's matrix algebra, and the
chain can look ahead: a first sweep only finds the evidence, and a second merges under the smoothed
probabilities.
"""

import numpy as np

from gsplit_enhance.enhance.kernel import merge
from gsplit_enhance.enhance.kernel.arguments import Beliefs, Noise, Shape, Tables
from gsplit_enhance.enhance.kernel.evidence import component_score, log_add, log_probability
from gsplit_enhance.enhance.kernel.split import new_split, split_prediction, take_component
from gsplit_enhance.enhance.kernel.update import correct, measure, new_update, posterior_variances
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel
from gsplit_enhance.simd.lanes import lane_sum, load, maximum, splat, store
from gsplit_enhance.simd.tiles import column, matrix, matrix_at

_NEGLIGIBLE = 2e-3
"""Sixteen regimes are left out of a span if their highest probabilities sum to less."""


@inline
def _is_negligible(probabilities: np.ndarray, start: int, count: int, regime: int) -> bool:
    """Judged in sixteens whatever the size of a block, so that every processor gives the same result."""
    largest = splat(0.0)
    for t in range(start, start + count):
        largest = maximum(largest, load(probabilities, t * probabilities.shape[1] + regime // LANES * LANES))
    return lane_sum(largest) < _NEGLIGIBLE


@kernel(constants=1)
def filter_static(
    shape: Shape, tables: Tables, frames: np.ndarray, noise: Noise, beliefs: Beliefs, out: Estimate
) -> None:
    """Find the evidence of (T, D) `frames` or, once the `beliefs` are smoothed, merge into `out`."""
    dim, span, lanes, prior, rule = shape.dim, shape.span, shape.lanes, tables.prior, tables.rule
    evidence, probabilities, is_smoothed = beliefs
    split, update, sums = new_split(shape), new_update(shape), merge.new_sums(shape, span)
    observed, means, variances = matrix(dim, span, lanes), matrix(dim, span, lanes), column(dim, lanes)
    log_weights, weights = column(span, lanes), column(span, lanes)

    for start in range(0, len(frames), span):
        count = min(span, len(frames) - start)
        for t in range(span):
            log_weights[t] = merge.IMPOSSIBLE
            for d in range(dim):
                observed[d, t] = frames[start + min(t, count - 1), d]
        merge.clear(sums)
        for block in range(len(prior.offsets)):
            if is_smoothed and _is_negligible(probabilities, start, count, block * lanes):
                continue
            mean = matrix_at(prior.offsets, block, dim, 1, lanes)
            covariance = matrix_at(prior.covariances, block, dim, dim, lanes)
            split_prediction(mean, covariance, noise, start // span, rule.beta, split)
            for index in range(len(rule.log_weights)):
                component = take_component(split, rule.offsets, index)
                measure(shape, tables, component, observed, update)
                for t in range(count):
                    at = (start + t) * evidence.shape[1] + block * lanes
                    score = component_score(rule, index, update.log_likelihoods[t])
                    if is_smoothed:  # A regime's components share its probability.
                        share = score - load(evidence, at, lanes)
                        log_weights[t] = log_probability(load(probabilities, at, lanes)) + share
                    else:
                        store(evidence, at, log_add(score, load(evidence, at, lanes)) if index else score)
                if is_smoothed and merge.admit(sums, log_weights, weights):
                    posterior_variances(component, correct(component, update, means), variances)
                    merge.add_with_variances(sums, weights, observed, means, variances)
        if is_smoothed:
            merge.write_with_variances(sums, frames, start, out)
