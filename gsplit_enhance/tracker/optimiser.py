"""Gradient steps for the network: orthogonalised momentum (Muon), and Adam for the output layer."""

import numpy as np

from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.orthogonal import orthogonalised

_MOMENTUM = 0.9
_SQUARE_DECAY = 0.99
_WEIGHT_DECAY = 0.4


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
