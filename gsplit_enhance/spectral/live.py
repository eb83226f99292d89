"""A live model's filter, which works a hop at a time and keeps its state.

Every hop goes through the same operations, so that no way of cutting the audio can change a bit. That
matters, because the graph's 8-bit products would magnify a difference in rounding.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import fft

from gsplit_enhance.frontend.signal import check_amplitude, zero_extended
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import BINS, sine_window
from gsplit_enhance.spectral.limiter import CausalLimiter
from gsplit_enhance.spectral.signal import EnhancedSignal, Piece, SpectralFilter

_ONE = np.float32(1)
_OPENING_EXPONENT = -6
_MOST_SCALE_EXPONENT = 8
"""With more, the power of `MAX_AMPLITUDE` could overflow."""


class LiveFilter:
    """`SpectralFilter` for one recording. Its output is one hop behind its input."""

    def __init__(self, filter_: SpectralFilter, hop: int) -> None:
        self._state, self._hop, self._strength = filter_.graph.start(), hop, np.float32(filter_.strength)
        self._gains = getattr(self._state.outputs, filter_.gains)
        self._analysis = sine_window(hop)
        self._synthesis = self._analysis * self._strength
        self._frame, self._overlap = np.zeros(2 * hop, np.float32), np.zeros(hop, np.float32)
        self._earlier, self._later = self._frame[:hop], self._frame[hop:]
        self._has_heard = False

    def step(self, samples: np.ndarray) -> np.ndarray:
        """Take a hop, and return the one before it. The new frame is centred between the two."""
        self._earlier[:], self._later[:] = self._later, samples
        if not self._has_heard and samples.any():
            scale, self._has_heard = _scale_for(samples), True
            self._analysis, self._synthesis = self._analysis * scale, self._synthesis / scale
        spectrum = fft.rfft(self._frame * self._analysis)
        self._state.step(spectrum[:BINS])
        spectrum *= stft.off_grid(self._gains - _ONE, len(spectrum))
        change = fft.irfft(spectrum)
        change *= self._synthesis
        enhanced, self._overlap = self._overlap + change[: self._hop], change[self._hop :]
        enhanced += self._earlier
        return enhanced

    def variances(self) -> np.ndarray:
        """Those of the newest frame."""
        return self._strength**2 * self._state.outputs.variances

    def apply(self, hops: np.ndarray) -> Piece:
        enhanced, variances = np.empty_like(hops), np.tile(self.variances(), (len(hops) + 1, 1, 1))
        for number, hop in enumerate(hops):
            enhanced[number], variances[number + 1] = self.step(hop), self.variances()
        return Piece(enhanced.ravel(), variances)


def _scale_for(opening: np.ndarray) -> np.float32:
    """A power of two, kept from the first sound on.

    With it the graph reads the very same numbers from 16-bit samples and from those samples as floats in ±1.
    """
    exponent = _OPENING_EXPONENT - math.frexp(np.abs(opening).max())[1]
    return np.float32(2.0 ** min(exponent, _MOST_SCALE_EXPONENT))


class LiveSignal(EnhancedSignal):
    """Each piece continues the one before, so threads can work only one piece ahead.

    Reading from before the pieces that are held starts the recording again.
    """

    def limited_blocks(self, lowest: float, highest: float) -> Iterator[np.ndarray]:
        limiter, size = CausalLimiter(self._hop), self._piece_frames * self._hop
        for start in range(0, len(self), size):
            yield limiter.apply(self[start : start + size], lowest, highest)

    def _piece(self, number: int) -> Piece:
        if number < min(self._pieces, default=number + 1):
            self._pieces = {0: self._begin(0)}
        while (last := max(self._pieces)) < min(number + bool(self._threads), self._count - 1):
            self._pieces[last]()
            self._pieces[last + 1] = self._begin(last + 1)
        return self._pieces[number]()

    def _forget_before(self, number: int) -> None:
        """Go through any pieces that are skipped, holding none of them for long."""
        for skipped in range(max(self._pieces, default=0), number + 1):
            self._piece(skipped)
            super()._forget_before(skipped)
        super()._forget_before(number)

    def _begin(self, number: int) -> Callable[[], Piece]:
        size = self._piece_frames * self._hop
        samples = zero_extended(self.noisy, number * size, (number + 1) * size + self._hop)
        check_amplitude(samples)
        hops = samples.reshape(-1, self._hop)
        if not number:
            self._live = LiveFilter(self._filter, self._hop)
            self._live.step(hops[0])
        return self._soon(partial(self._live.apply, hops[1:]))
