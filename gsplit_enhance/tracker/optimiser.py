"""Gradient steps for the network: orthogonalised momentum (Muon), and Adam for the output layer."""

import numpy as np

from gsplit_enhance.simd.memory import aligned
from gsplit_enhance.simd.products import product
from gsplit_enhance.tracker.network import Network

_MOMENTUM = 0.9
_SQUARE_DECAY = 0.99
_WEIGHT_DECAY = 0.4
_QUINTIC = (3.4445, -4.775, 2.0315)
"""Iterating σ ← aσ + bσ³ + cσ⁵ drives every singular value in (0, 1] close to one."""


def orthogonalised(matrix: np.ndarray) -> np.ndarray:
    """Approximately U Vᵀ for matrix = U Σ Vᵀ. The iteration runs on the small Gram matrix."""
    gram = product(matrix.T, matrix)
    gram /= (trace := np.trace(gram) + np.float32(1e-30))
    gram /= (norm := np.linalg.norm(gram) + np.float32(1e-6))
    transform = None
    for remaining in (3, 2, 1, 0):
        step = product(gram, gram)
        step *= _QUINTIC[2]
        step += _QUINTIC[1] * gram
        step.flat[:: len(step) + 1] += _QUINTIC[0]
        transform = step if transform is None else product(transform, step)
        if remaining:
            gram = product(product(step, gram), step)
    return product(matrix, aligned(transform / np.sqrt(trace * norm)))


class Optimiser:
    """Updates a network in place. At a rate of r, a weight moves by about r a step."""

    def __init__(self, network: Network) -> None:
        self._weights = list(network.matrices())
        self._momenta = [np.zeros_like(matrix) for matrix in self._weights]
        self._square = np.zeros_like(network.last)
        self._steps = 0

    def step(self, gradient: Network, rate: float) -> None:
        self._steps += 1
        for weights, momentum, slope in zip(self._weights, self._momenta, gradient.matrices(), strict=True):
            momentum *= _MOMENTUM
            momentum += slope
            if weights is self._weights[-1]:
                self._square += (1 - _SQUARE_DECAY) * (slope**2 - self._square)
                spread = np.sqrt(self._square / (1 - _SQUARE_DECAY**self._steps) + 1e-16)
                weights -= rate * (1 - _MOMENTUM) * momentum / spread
            else:
                slope += _MOMENTUM * momentum
                weights *= 1 - rate * _WEIGHT_DECAY
                weights -= rate * max(weights.shape) ** 0.5 * orthogonalised(slope)
