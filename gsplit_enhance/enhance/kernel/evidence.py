"""How well each regime explains a frame. Probabilities and evidence hold one value for each regime."""

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import Rule
from gsplit_enhance.enhance.kernel.merge import IMPOSSIBLE
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, subroutine
from gsplit_enhance.simd.lanes import (
    Vector,
    absolute,
    exp,
    lane_max,
    lane_sum,
    load,
    log,
    log1p,
    maximum,
    splat,
    store,
    where_greater,
)

_WORST_SCORE = -1e6


@inline
def log_probability(probability: Vector) -> Vector:
    return where_greater(probability, 1e-30, log(maximum(probability, 1e-30)), IMPOSSIBLE)


@inline
def component_score(rule: Rule, component: int, log_likelihood: Vector) -> Vector:
    """log(split weight × tempered likelihood). A regime's evidence is the log-sum of these."""
    return maximum(rule.likelihood_scale * log_likelihood, _WORST_SCORE) + rule.log_weights[component]


@inline
def log_add(a: Vector, b: Vector) -> Vector:
    return maximum(a, b) + log1p(exp(-absolute(a - b)))


@subroutine
def advance_chain(transitions: np.ndarray, evidence: np.ndarray, probabilities: np.ndarray) -> None:
    """Weigh the regimes by one frame's evidence, which is overwritten, and take one step."""
    size = len(probabilities)
    best, total = splat(IMPOSSIBLE), splat(0.0)
    for j in range(0, size, LANES):
        store(evidence, j, load(evidence, j) + log_probability(load(probabilities, j)))
        best = maximum(best, load(evidence, j))
    for j in range(0, size, LANES):
        store(evidence, j, exp(maximum(load(evidence, j) - lane_max(best), -45.0)))
        total += load(evidence, j)
    for j in range(0, size, LANES):
        reached = splat(0.0)
        for i in range(len(transitions)):
            reached += evidence[i] * load(transitions, i * size + j)
        store(probabilities, j, reached / lane_sum(total))
