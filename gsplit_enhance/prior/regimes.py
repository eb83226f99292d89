"""The parameters of the switching linear dynamic model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gsplit_enhance.errors import InputError

MAX_REGIMES = 4096
MAX_CEPSTRA = 64
MAX_COVARIANCE_VALUES = 1 << 22


def check_size(count: int, dim: int) -> None:
    if not 2 <= dim <= MAX_CEPSTRA:
        raise InputError(f"enhancement needs 2 to {MAX_CEPSTRA} cepstra, not {dim}")
    most = min(MAX_REGIMES, MAX_COVARIANCE_VALUES // dim**2)
    if not 1 <= count <= most:
        raise InputError(f"with {dim} cepstra there can be 1 to {most} regimes, not {count}")


@dataclass(frozen=True, eq=False)
class Regimes:
    """In regime j, xₜ = Aⱼ xₜ₋₁ + bⱼ + N(0, Qⱼ), in orthonormal cepstra. The regimes form a Markov chain.

    Attributes, all float32 but for the int32 `successors`:
        weights: (J,) share of the frames that each regime takes; also the chain's first step.
        successors, successor_probabilities: (J, K) each regime's likeliest next regimes. The probability
            that they leave over leaks to all regimes in proportion to `weights`.
        dynamics: (J, D, D) the Aⱼ, or (0, D, D) for static regimes, whose Aⱼ are zero.
        offsets: (J, D) the bⱼ.
        covariances: (J, D, D) the Qⱼ.
        mean, covariance: (D,) and (D, D) moments of all frames, which describe x₀ before the first frame.
    """

    weights: np.ndarray
    successors: np.ndarray
    successor_probabilities: np.ndarray
    dynamics: np.ndarray
    offsets: np.ndarray
    covariances: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    @property
    def count(self) -> int:
        return len(self.weights)

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def is_dynamic(self) -> bool:
        return len(self.dynamics) > 0

    @cached_property
    def spread(self) -> np.ndarray:
        """Standard deviation of each coefficient over all frames."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def leaks(self) -> np.ndarray:
        return (1 - self.successor_probabilities.sum(axis=1, dtype=np.float64)).clip(min=0)

    @property
    def transitions(self) -> np.ndarray:
        """(J, J) probability of moving from the row's regime to the column's."""
        dense = np.outer(self.leaks, self.weights)
        np.add.at(dense, (np.arange(self.count)[:, None], self.successors), self.successor_probabilities)
        return dense
