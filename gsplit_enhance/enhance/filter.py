"""The filter for Python callers: lays the prior out in lanes and runs the kernel."""

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import (
    Beliefs,
    LanePrior,
    Noise,
    Observation,
    Rule,
    Shape,
    State,
    Tables,
)
from gsplit_enhance.enhance.settings import Settings
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.gaussian.scheme import split_scheme
from gsplit_enhance.prior.chain import Chain
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned, aligned_empty, padded
from gsplit_enhance.simd.standalone import StandaloneKernel
from gsplit_enhance.simd.target import target

SMALLEST_VARIANCE = 1e-4

_filter_dynamic = StandaloneKernel("gsplit_enhance.enhance.kernel.dynamic", "filter_dynamic", constants=1)
_filter_static = StandaloneKernel("gsplit_enhance.enhance.kernel.static", "filter_static", constants=1)


def _in_lanes(array: np.ndarray, lanes: int) -> np.ndarray:
    """(J, ...) to (blocks, ..., lanes). Spare lanes repeat the last regime and get no probability."""
    full = np.concatenate([array, np.repeat(array[-1:], -len(array) % LANES, axis=0)])
    return aligned(np.moveaxis(full.reshape(len(full) // lanes, lanes, *array.shape[1:]), 1, -1))


def _lane_prior(regimes: Regimes, lanes: int) -> LanePrior:
    return LanePrior(
        _in_lanes(regimes.dynamics, lanes),
        _in_lanes(regimes.offsets, lanes),
        _in_lanes(regimes.covariances, lanes),
        padded(regimes.transitions) if regimes.is_dynamic else np.zeros((0, 0), np.float32),
    )


def _observation(space: CepstralSpace) -> Observation:
    dim, channels = space.dct.shape
    low = np.arange((channels + 1) // 2)
    high = channels - 1 - low
    cosines = np.cos(np.pi / channels * np.outer(np.arange(2 * dim - 1), low + 0.5)) / channels
    once = np.where(low == high, 0.5, 1.0)
    dct, phase_variances = space.dct[:, low], space.phase_variances[np.column_stack([low, high])]
    return Observation(aligned(dct), aligned(dct * once), aligned(cosines * once), aligned(phase_variances))


def _rule(settings: Settings) -> Rule:
    scheme = split_scheme(settings.num_splits, settings.num_directions, settings.eta_ratio, settings.gamma)
    used = scheme.weights > 0
    return Rule(
        aligned(np.log(scheme.weights[used])),
        aligned(scheme.offsets[used] if len(scheme.weights) > 1 else np.zeros((1, 0))),
        float(scheme.beta),
        settings.num_iters,
        float(settings.observation_floor),
        float(settings.likelihood_scale),
    )


class Filter:
    """Estimates clean orthonormal cepstra, given the noise. Threads may share one.

    Attributes:
        span: how many frames share one row of the noise estimate.
    """

    def __init__(self, regimes: Regimes, space: CepstralSpace, settings: Settings) -> None:
        observation, rule, lanes = _observation(space), _rule(settings), target().register_lanes
        self._regimes, self._chain = regimes, Chain(regimes)
        self._tables = Tables(observation, _lane_prior(regimes, lanes), rule)
        self.span = 1 if regimes.is_dynamic or settings.num_iters > 1 else settings.span
        cosines, pairs = observation.cosines.shape
        self._shape = Shape(lanes, regimes.dim, pairs, cosines, self.span, directions=rule.offsets.shape[1])

    def initial_state(self) -> State:
        regimes = self._regimes
        return State(
            regimes.mean.astype(np.float32), regimes.covariance.astype(np.float32), padded(regimes.weights)
        )

    def run(self, frames: np.ndarray, noise: Noise, state: State | None = None) -> Estimate:
        """Dynamic regimes use the frames so far, and continue from `state`; static regimes use them all."""
        frames = np.array(frames, np.float32, order="C")
        noise = Noise(*(np.array(part, np.float32, order="C") for part in noise))
        out = Estimate(np.empty_like(frames), np.empty_like(frames))
        inputs = (self._shape, self._tables, frames, noise)
        if self._regimes.is_dynamic:
            _filter_dynamic(*inputs, state or self.initial_state(), aligned_empty(self._chain.size), out)
        else:
            evidence = aligned_empty(len(frames), self._chain.size)
            _filter_static(*inputs, Beliefs(evidence, evidence, is_smoothed=False), out)
            smoothed, _ = self._chain.smooth(evidence)
            _filter_static(*inputs, Beliefs(evidence, smoothed, is_smoothed=True), out)
        np.maximum(out.variances, SMALLEST_VARIANCE, out=out.variances)
        return out
