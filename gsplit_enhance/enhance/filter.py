"""The filter for Python callers: lays the prior out in lanes and runs the kernel."""

import numpy as np

from gsplit_enhance.enhance.kernel.arguments import (
    Beliefs,
    LanePrior,
    Noise,
    Observation,
    Rule,
    State,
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

SMALLEST_VARIANCE = 1e-4

_sweep = StandaloneKernel("gsplit_enhance.enhance.kernel.sweep", "sweep", constants=6)
_NO_VECTOR, _NO_MATRIX = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)


def _in_lanes(array: np.ndarray) -> np.ndarray:
    """(J, ...) to (blocks, ..., 16). Spare lanes repeat the last regime and get no probability."""
    full = np.concatenate([array, np.repeat(array[-1:], -len(array) % LANES, axis=0)])
    return aligned(np.moveaxis(full.reshape(len(full) // LANES, LANES, *array.shape[1:]), 1, -1))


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
        self._observation = _observation(space)
        self._regimes, self._chain, self._rule = regimes, Chain(regimes), _rule(settings)
        self._prior = LanePrior(
            _in_lanes(regimes.dynamics),
            _in_lanes(regimes.offsets),
            _in_lanes(regimes.covariances),
            padded(regimes.transitions) if regimes.is_dynamic else _NO_MATRIX,
        )
        self.span = 1 if regimes.is_dynamic or settings.num_iters > 1 else settings.span
        directions = self._rule.offsets.shape[1]
        cosine_count, pairs = self._observation.cosines.shape
        self._constants = (regimes.dim, pairs, cosine_count, self.span, directions, int(regimes.is_dynamic))

    def initial_state(self) -> State:
        regimes = self._regimes
        first = padded(regimes.weights) if regimes.is_dynamic else _NO_VECTOR
        return State(regimes.mean.astype(np.float32), regimes.covariance.astype(np.float32), first)

    def run(self, frames: np.ndarray, noise: Noise, state: State | None = None) -> Estimate:
        """Dynamic regimes use the frames so far, and continue from `state`; static regimes use them all."""
        frames = np.array(frames, np.float32, order="C")
        noise = Noise(*(np.array(part, np.float32, order="C") for part in noise))
        out = Estimate(np.empty_like(frames), np.empty_like(frames))
        evidence = aligned_empty(len(frames), self._chain.size)
        arguments = (frames, noise, self._observation, self._prior, self._rule, state or self.initial_state())
        _sweep(*self._constants, *arguments, Beliefs(evidence, _NO_MATRIX), out)
        if not self._regimes.is_dynamic:
            smoothed, _ = self._chain.smooth(evidence)
            _sweep(*self._constants, *arguments, Beliefs(evidence, smoothed), out)
        np.maximum(out.variances, SMALLEST_VARIANCE, out=out.variances)
        return out
