"""The filter: one sweep through the frames, with 16 regimes in the vector lanes.

Per frame: predict in each regime, split each prediction, update every component, weight it by
regime probability × split weight × likelihood, and merge all of them into one Gaussian.

With dynamic regimes that Gaussian feeds the next prediction. Static regimes predict the same for every
frame, so the frames of a span share the update's matrix algebra, and the chain can look ahead: a first
sweep only finds the evidence, and a second merges under the smoothed probabilities.
"""

import numpy as np

from gsplit_enhance.enhance.kernel import merge
from gsplit_enhance.enhance.kernel.arguments import (
    Beliefs,
    LanePrior,
    Noise,
    Observation,
    Rule,
    State,
)
from gsplit_enhance.enhance.kernel.directions import split_covariance
from gsplit_enhance.enhance.kernel.update import Hypotheses, Update, correct, measure
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.algebra import copy, mirror, multiply, multiply_add
from gsplit_enhance.simd.compile import inline, kernel, subroutine
from gsplit_enhance.simd.lanes import (
    Vector,
    exp,
    lane_max,
    lane_sum,
    load,
    log,
    maximum,
    splat,
    store,
    where_greater,
)
from gsplit_enhance.simd.tiles import (
    Tile,
    column,
    height,
    lower,
    matrix,
    matrix_at,
    shared,
    transposed,
    width,
)

_IMPOSSIBLE = -1e30
_WORST_SCORE = -1e6
_HEADROOM = 20.0
"""How far a log weight may rise above the reference before the sums are rescaled."""
_NEGLIGIBLE = 2e-3
"""A block whose smoothed probability is below this in every frame of a span is left out of the merge."""


@inline
def _log_probability(probability: Vector) -> Vector:
    return where_greater(probability, 1e-30, log(maximum(probability, 1e-30)), _IMPOSSIBLE)


@subroutine
def _time_update(
    prior: LanePrior, block: int, state: State, mean: Tile, covariance: Tile, half: Tile
) -> None:
    """From b and Q to m = A x + b and P = A Σ Aᵀ + Q. `half` is workspace."""
    size = height(mean)
    dynamics = matrix_at(prior.dynamics, block, size, size)
    multiply_add(mean, dynamics, shared(state.mean, size, 1))
    multiply(half, dynamics, shared(state.covariance, size, size))
    multiply_add(lower(covariance), half, transposed(dynamics))
    mirror(covariance)


@subroutine
def _advance_chain(transitions: np.ndarray, evidence: np.ndarray, probabilities: np.ndarray) -> None:
    """Weigh the regimes by one frame's evidence, which is overwritten, and take one step."""
    size = len(probabilities)
    best, total = splat(_IMPOSSIBLE), splat(0.0)
    for j in range(0, size, LANES):
        store(evidence, j, load(evidence, j) + _log_probability(load(probabilities, j)))
        best = maximum(best, load(evidence, j))
    for j in range(0, size, LANES):
        store(evidence, j, exp(maximum(load(evidence, j) - lane_max(best), -45.0)))
        total += load(evidence, j)
    for j in range(0, size, LANES):
        reached = splat(0.0)
        for i in range(len(transitions)):
            reached += evidence[i] * load(transitions, i * size + j)
        store(probabilities, j, reached / lane_sum(total))


@inline
def _is_negligible(smoothed: np.ndarray, start: int, span: int, block: int) -> bool:
    largest = splat(0.0)
    for t in range(start, min(start + span, len(smoothed))):
        largest = maximum(largest, load(smoothed, t * smoothed.shape[1] + block * LANES))
    return len(smoothed) > 0 and lane_sum(largest) < _NEGLIGIBLE


@subroutine
def _place_component(centre: Tile, directions: Tile, offsets: np.ndarray, component: int, out: Tile) -> None:
    for d in range(height(out)):
        out[d, 0] = centre[d, 0]
        for index in range(width(directions)):
            out[d, 0] += offsets[component, index] * directions[d, index]


@subroutine
def _weigh(
    scores: Tile, rule: Rule, component: int, state: State, beliefs: Beliefs, start: int, block: int
) -> float:
    """Turn a component's log-likelihoods into its log weights, and return the largest.

    Before smoothing, also add it to its regimes' evidence. Afterwards it shares their probability with
    their other components.
    """
    frames, size = beliefs.evidence.shape
    best = splat(_IMPOSSIBLE)
    for t in range(height(scores)):
        score = maximum(rule.likelihood_scale * scores[t], _WORST_SCORE) + rule.log_weights[component]
        scores[t] = _IMPOSSIBLE
        if start + t >= frames:
            continue
        at = (start + t) * size + block * LANES
        if len(beliefs.smoothed):
            scores[t] = _log_probability(load(beliefs.smoothed, at)) + (score - load(beliefs.evidence, at))
        else:
            if len(state.probabilities):
                scores[t] = _log_probability(load(state.probabilities, block * LANES)) + score
            if component:
                larger = maximum(score, load(beliefs.evidence, at))
                score = larger + log(exp(score - larger) + exp(load(beliefs.evidence, at) - larger))
            store(beliefs.evidence, at, score)
        best = maximum(best, scores[t])
    return lane_max(best)


@kernel(constants=6)
def sweep(
    size: int,
    pairs: int,
    cosine_count: int,
    span: int,
    directions: int,
    dynamic: int,
    frames: np.ndarray,
    noise: Noise,
    observation: Observation,
    prior: LanePrior,
    rule: Rule,
    state: State,
    beliefs: Beliefs,
    out: Estimate,
) -> None:
    """Filter (T, D) `frames`. Static regimes merge into `out` only once `beliefs` are smoothed."""
    model = (
        shared(observation.to_channels, size, pairs),
        shared(observation.from_channels, size, pairs),
        shared(observation.cosines, cosine_count, pairs),
        shared(observation.phase_variances, pairs, 2),
    )
    covariance = matrix(size, size)
    centre = Hypotheses(matrix(size, 1), covariance, matrix(size, 1), matrix(size, 1))
    component = Hypotheses(matrix(size, 1), covariance, matrix(size, 1), centre.noise_variances)
    along_speech, along_noise = matrix(size, directions), matrix(size, directions)
    scores = column(span)
    update = Update(matrix(size, size), matrix(size, size), matrix(size, size), matrix(size, span), scores)
    sums = merge.Sums(matrix(1, span), matrix(size, span), matrix(size, span), matrix(size, size))
    observed, speech = matrix(size, span), matrix(size, span)
    full = dynamic != 0
    merging = full or len(beliefs.smoothed) > 0

    for start in range(0, len(frames), span):
        for t in range(span):
            for d in range(size):
                observed[d, t] = frames[min(start + t, len(frames) - 1), d]
        if merging:
            merge.clear(sums)
        reference, row = np.float32(_IMPOSSIBLE), min(start // span, len(noise.means) - 1)

        for block in range(len(prior.offsets)):
            if _is_negligible(beliefs.smoothed, start, span, block):
                continue
            copy(centre.speech_mean, matrix_at(prior.offsets, block, size, 1))
            copy(covariance, matrix_at(prior.covariances, block, size, size))
            for d in range(size):
                centre.noise_mean[d, 0] = noise.means[row, d]
                centre.noise_variances[d, 0] = noise.variances[row, d]
            if dynamic:
                _time_update(prior, block, state, centre.speech_mean, covariance, update.cross)
            if directions:
                split_covariance(covariance, centre.noise_variances, along_speech, along_noise, rule.beta)
            for d in range(size):
                covariance[d, d] += centre.noise_variances[d, 0]

            for index in range(len(rule.log_weights)):
                _place_component(centre.speech_mean, along_speech, rule.offsets, index, component.speech_mean)
                _place_component(centre.noise_mean, along_noise, rule.offsets, index, component.noise_mean)
                measure(model, component, observed, rule.iterations, rule.observation_floor, update)
                best = _weigh(scores, rule, index, state, beliefs, start, block)
                if not merging or best < reference - _HEADROOM:
                    continue
                if best > reference + _HEADROOM:
                    merge.rescale(sums, np.exp(reference - best))
                    reference = best
                for t in range(span):
                    scores[t] = where_greater(
                        scores[t] - reference, -2 * _HEADROOM, exp(scores[t] - reference), 0.0
                    )
                posterior = correct(component, update, speech, full)
                merge.add(sums, scores, observed, speech, posterior, full)

        if merging:
            merge.write(sums, frames, start, out)
        if dynamic:
            for d in range(size):
                state.mean[d] = out.means[start, d]
            merge.write_covariance(sums, state.covariance)
            _advance_chain(prior.transitions, beliefs.evidence[start], state.probabilities)
