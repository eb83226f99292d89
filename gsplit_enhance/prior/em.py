"""Expectation-maximisation for the regimes, as statistics that add up and an update.

Everything is a quadratic form in zₜ = (1, xₜ₋₁, xₜ), or (1, xₜ) for static regimes, with x standardised.
So scoring all regimes, and gathering their moments Σₜ γₜⱼ zₜzₜᵀ, are one matrix product each.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gsplit_enhance.prior.chain import Chain
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd.memory import aligned_zeros, padded
from gsplit_enhance.simd.products import add_product, product

PIECE_FRAMES = 2000
"""Longer utterances are cut into pieces, which bounds memory."""
_SINGLE_PRECISION_FRAMES = 4000
_PRIOR_FRAMES = 8.0
"""Each covariance is drawn towards the pooled one as if by this many frames."""
_VARIANCE_FLOOR = 1e-3
_LEAK_MOVES = 0.3
"""Each regime leaks as if it had been seen to move anywhere this often."""
_MOST_SUCCESSORS = 32
_FEWEST_MOVES = 0.05


@dataclass
class Statistics:
    """Sums over frames: (J, Z, Z) `moments` of z, (J, J) `moves` between regimes, and the log-likelihood."""

    moments: np.ndarray
    moves: np.ndarray
    log_likelihood: float = 0.0

    @property
    def frames(self) -> float:
        return float(self.moments[:, 0, 0].sum())

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            self.moments + other.moments, self.moves + other.moves, self.log_likelihood + other.log_likelihood
        )


def regressors(regimes: Regimes, cepstra: np.ndarray) -> np.ndarray:
    """The rows zₜ. The first frame stands in for its own predecessor."""
    x = (cepstra - regimes.mean) / regimes.spread
    previous = [np.concatenate([x[:1], x[:-1]])] if regimes.is_dynamic else []
    return np.hstack([np.ones((len(x), 1)), *previous, x], dtype=np.float32)


def _quadratic_forms(regimes: Regimes) -> np.ndarray:
    """(J, Z, Z) matrices Fⱼ with log p(xₜ | xₜ₋₁, j) = zᵀ Fⱼ z."""
    scale = np.broadcast_to(np.diag(regimes.spread), regimes.covariances.shape)
    if regimes.is_dynamic:
        constant = regimes.mean - regimes.offsets - regimes.dynamics @ regimes.mean
        residual = np.concatenate([constant[..., None], -regimes.dynamics * regimes.spread, scale], axis=2)
    else:
        residual = np.concatenate([(regimes.mean - regimes.offsets)[..., None], scale], axis=2)
    forms = -0.5 * residual.mT @ np.linalg.solve(regimes.covariances.astype(np.float64), residual)
    forms[:, 0, 0] -= 0.5 * np.linalg.slogdet(2 * np.pi * regimes.covariances)[1]
    return forms


class Accumulator:
    """The E step over orthonormal cepstra, in memory that does not grow with their amount."""

    def __init__(self, regimes: Regimes) -> None:
        self._regimes, self._chain = regimes, Chain(regimes)
        forms = _quadratic_forms(regimes)
        self._shape = forms.shape
        rows, columns = self._triangle = np.triu_indices(forms.shape[1])
        self._coefficients = padded((forms[:, rows, columns] * np.where(rows == columns, 1, 2)).T)
        self._sums, self._recent_sums = (
            np.zeros(self._coefficients.shape),
            aligned_zeros(*self._coefficients.shape),
        )
        self._pairs = np.zeros((self._chain.size, self._chain.size))
        self._log_likelihood, self._recent_frames = 0.0, 0

    def add(self, cepstra: np.ndarray) -> None:
        rows, columns = self._triangle
        for start in range(0, len(cepstra), PIECE_FRAMES):
            z = np.ascontiguousarray(regressors(self._regimes, cepstra[start : start + PIECE_FRAMES]).T)
            terms = z[rows] * z[columns]
            posteriors, log_likelihood = self._chain.smooth(product(terms.T, self._coefficients), self._pairs)
            add_product(self._recent_sums, terms, posteriors)
            self._log_likelihood += log_likelihood
            self._recent_frames += z.shape[1]
            if self._recent_frames >= _SINGLE_PRECISION_FRAMES:
                self._sums += self._recent_sums
                self._recent_sums[:], self._recent_frames = 0, 0

    def statistics(self) -> Statistics:
        (rows, columns), count, moments = self._triangle, self._regimes.count, np.empty(self._shape)
        moments[:, rows, columns] = moments[:, columns, rows] = (self._sums + self._recent_sums).T[:count]
        return Statistics(
            moments, self._pairs[:count, :count] * self._regimes.transitions, self._log_likelihood
        )


def accumulate(regimes: Regimes, utterances: Iterable[np.ndarray]) -> Statistics:
    accumulator = Accumulator(regimes)
    for cepstra in utterances:
        accumulator.add(cepstra)
    return accumulator.statistics()


def update(regimes: Regimes, statistics: Statistics) -> Regimes:
    """The M step: a weighted least-squares regression of xₜ on (1, xₜ₋₁) per regime.

    A starved regime falls back smoothly on the regression over all frames, so it stays valid.
    """
    dim, spread = regimes.dim, regimes.spread
    pooled = statistics.moments.sum(axis=0) / statistics.frames
    moments = statistics.moments + 1e-3 * pooled
    counts = moments[:, :1, :1]
    inputs, cross, outputs = moments[:, :-dim, :-dim], moments[:, -dim:, :-dim], moments[:, -dim:, -dim:]
    ridge = np.diag(np.arange(inputs.shape[1]) > 0) * _VARIANCE_FLOOR * (counts + _PRIOR_FRAMES)
    solution = np.linalg.solve(inputs + ridge, cross.mT).mT
    scatter = outputs - solution @ cross.mT
    scatter = (scatter + scatter.mT) / 2
    typical = scatter.sum(axis=0) / counts.sum()
    covariances = (scatter + _PRIOR_FRAMES * typical) / (counts + _PRIOR_FRAMES) + _VARIANCE_FLOOR * np.eye(
        dim
    )

    offsets = regimes.mean + spread * solution[:, :, 0]
    dynamics = regimes.dynamics
    if regimes.is_dynamic:
        dynamics = spread[:, None] * solution[:, :, 1:] / spread
        offsets -= dynamics @ regimes.mean
    weights = counts.ravel() / counts.sum()
    successors = np.argsort(-statistics.moves, axis=1, kind="stable")[:, :_MOST_SUCCESSORS]
    moves = np.take_along_axis(statistics.moves, successors, axis=1)
    departures = statistics.moves.sum(axis=1, keepdims=True) + _LEAK_MOVES
    return replace(
        regimes,
        weights=weights.astype(np.float32),
        successors=successors.astype(np.int32),
        successor_probabilities=np.where(moves > _FEWEST_MOVES, moves / departures, 0).astype(np.float32),
        dynamics=dynamics.astype(np.float32),
        offsets=offsets.astype(np.float32),
        covariances=(covariances * np.outer(spread, spread)).astype(np.float32),
    )
