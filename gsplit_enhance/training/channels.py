"""What happens to a sound on its way to the microphone, as factors on the spectrum of a whole stretch."""

import numpy as np
import torch
from torch import Tensor

from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.training.colouring import colour_curves, curve_basis, hertz
from gsplit_enhance.training.tape import on_device


class Channels:
    """Makes (count, bins) gains for the spectra of stretches of `length` samples."""

    def __init__(self, length: int, device: torch.device) -> None:
        self._device = device
        self._hertz, self._basis = on_device(hertz(length), device), on_device(curve_basis(length), device)

    def colourings(self, curves: np.ndarray) -> Tensor:
        return torch.exp(on_device(curves, self._device) @ self._basis)

    def microphones(self, count: int, rng: np.random.Generator, scale: float = 1) -> Tensor:
        curves = colour_curves(rng.uniform(0, 3.5, count), rng.normal(0, 5, count), rng)
        return self.colourings(scale * curves)

    def low_pass(self, top: float | Tensor) -> Tensor:
        return ((top - self._hertz) / 50).clamp(0, 1)

    def pass_bands(self, count: int, rng: np.random.Generator) -> Tensor:
        """Mostly the whole band; otherwise 8 kHz audio, a telephone's band, or a codec's low-pass filter."""
        kinds = rng.choice(4, count, p=[0.8, 0.1, 0.04, 0.06])
        lowest = np.array([[5, RATE], [5, 4000], [100, 3400], [5, 5000]])[kinds]
        highest = np.array([[60, RATE], [60, 4000], [300, 4000], [60, 8000]])[kinds]
        low, high = on_device(rng.uniform(lowest, highest), self._device).split(1, dim=1)
        rise = (self._hertz / low).square().square()
        return rise / (1 + rise) * self.low_pass(high)
