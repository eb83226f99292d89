"""The filter with dynamic regimes, a block of which fills the vector lanes.

Per frame: predict in each regime, split each prediction, update every component, weight it by
regime probability × split weight × likelihood, and merge all of them into the Gaussian that feeds
the next prediction.
"""

import numpy as np

from gsplit_enhance.enhance.kernel import merge
from gsplit_enhance.enhance.kernel.arguments import LanePrior, Noise, Shape, State, Tables
from gsplit_enhance.enhance.kernel.evidence import advance_chain, component_score, log_add, log_probability
from gsplit_enhance.enhance.kernel.split import new_split, split_prediction, take_component
from gsplit_enhance.enhance.kernel.update import correct, measure, new_update, posterior_covariance
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd.algebra import mirror, multiply, multiply_add
from gsplit_enhance.simd.compile import kernel, subroutine
from gsplit_enhance.simd.lanes import load, store
from gsplit_enhance.simd.tiles import (
    Tile,
    column,
    height,
    lanes_of,
    lower,
    matrix,
    matrix_at,
    shared,
    transposed,
)

_FEW_UNROLLED_LOOPS = ("-unroll-runtime=false", "-unroll-full-max-count=8")
"""Unrolling every loop over the cepstra spills registers, and slows this kernel by 5%."""


@subroutine
def _predict(prior: LanePrior, block: int, state: State, mean: Tile, covariance: Tile) -> None:
    """m = A x + b and P = A Σ Aᵀ + Q."""
    dim, lanes = height(mean), lanes_of(mean)
    dynamics = matrix_at(prior.dynamics, block, dim, dim, lanes)
    offsets = matrix_at(prior.offsets, block, dim, 1, lanes)
    process_noise = matrix_at(prior.covariances, block, dim, dim, lanes)
    cross_covariance = matrix(dim, dim, lanes)
    multiply_add(mean, offsets, dynamics, shared(state.mean, dim, 1))
    multiply(cross_covariance, dynamics, shared(state.covariance, dim, dim))
    multiply_add(lower(covariance), process_noise, cross_covariance, transposed(dynamics))
    mirror(covariance)


@kernel(constants=1, llvm_options=_FEW_UNROLLED_LOOPS)
def filter_dynamic(
    shape: Shape,
    tables: Tables,
    frames: np.ndarray,
    noise: Noise,
    state: State,
    evidence: np.ndarray,
    out: Estimate,
) -> None:
    """Filter (T, D) `frames` into `out`, and advance `state`. `evidence` is room for one frame's."""
    dim, lanes, rule = shape.dim, shape.lanes, tables.rule
    split, update, sums = new_split(shape), new_update(shape), merge.new_sums(shape, dim)
    predicted_mean, predicted_covariance = matrix(dim, 1, lanes), matrix(dim, dim, lanes)
    corrected_mean, corrected_covariance = matrix(dim, 1, lanes), matrix(dim, dim, lanes)
    observed, log_weight, weight = matrix(dim, 1, lanes), column(1, lanes), column(1, lanes)

    for t in range(len(frames)):
        for d in range(dim):
            observed[d, 0] = frames[t, d]
        merge.clear(sums)
        for block in range(len(tables.prior.offsets)):
            _predict(tables.prior, block, state, predicted_mean, predicted_covariance)
            split_prediction(predicted_mean, predicted_covariance, noise, t, rule.beta, split)
            at = block * lanes
            log_prior = log_probability(load(state.probabilities, at, lanes))
            for index in range(len(rule.log_weights)):
                component = take_component(split, rule.offsets, index)
                measure(shape, tables, component, observed, update)
                score = component_score(rule, index, update.log_likelihoods[0])
                store(evidence, at, log_add(score, load(evidence, at, lanes)) if index else score)
                log_weight[0] = log_prior + score
                if merge.admit(sums, log_weight, weight):
                    explained = correct(component, update, corrected_mean)
                    posterior_covariance(component, explained, corrected_covariance)
                    merge.add_with_covariance(sums, weight, observed, corrected_mean, corrected_covariance)
        merge.write_with_covariance(sums, frames[t], state.mean, state.covariance)
        advance_chain(tables.prior.transitions, evidence, state.probabilities)
        for d in range(dim):
            out.means[t, d], out.variances[t, d] = state.mean[d], state.covariance[d, d]
