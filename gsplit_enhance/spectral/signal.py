"""A recording that is enhanced as it is read, a piece at a time, so that its length costs no memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gsplit_enhance.frontend.signal import Signal, check_amplitude, zero_extended
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.graph import Graph
from gsplit_enhance.spectral.limiter import limited
from gsplit_enhance.spectral.variances import calibrated

PIECE_FRAMES = 1500
"""24 seconds. A longer recording is cut into equal pieces, each seen with context on both sides."""
CONTEXT_FRAMES = 96
_BLOCK_SAMPLES = 1 << 17


class Piece(NamedTuple):
    """Some hops, and the variances of the frames that are centred on their edges: one more than the hops."""

    samples: np.ndarray
    variances: np.ndarray


class Threads(NamedTuple):
    """Threads that work on the next `size` pieces while the caller uses this one."""

    pool: Executor
    size: int


class SpectralFilter(NamedTuple):
    """Multiplies each bin by 1 − strength + strength × gain, where `gains` names an output of the graph."""

    graph: Graph
    gains: str
    strength: float

    def apply(self, samples: np.ndarray, hop: int, kept: slice) -> Piece:
        """The hops between the centres of the `kept` frames. The others are context."""
        spectrum = stft.analyse(samples, hop)
        outputs, strength = self.graph(stft.on_grid(spectrum)), np.float32(self.strength)
        change = stft.off_grid(strength * (getattr(outputs, self.gains)[kept] - 1), hop + 1)
        # Adding the change, and not rebuilding the whole, leaves the samples exact where nothing is removed.
        original = samples[(kept.start + 1) * hop : kept.stop * hop]
        return Piece(
            original + stft.synthesise(spectrum[kept] * change),
            strength**2 * calibrated(outputs.variances[kept]),
        )


class EnhancedSignal:
    """A `Signal` of float32 samples. It is quickest to read from start to end, and is read by one thread.

    The values depend neither on how the signal is sliced nor on `threads`.
    """

    def __init__(
        self,
        noisy: Signal,
        rate: float,
        filter_: SpectralFilter,
        threads: Threads | None = None,
    ) -> None:
        self.noisy, self._filter, self._threads = noisy, filter_, threads
        self._hop = stft.hop_at(rate)
        self.rate = rate
        self._frames = max(-(-len(noisy) // self._hop), 1)
        self._count = -(-self._frames // PIECE_FRAMES)
        self._piece_frames = -(-self._frames // self._count)
        self._pieces: dict[int, Callable[[], Piece]] = {}
        if threads:
            self._pieces[0] = self._begin(0)

    def __len__(self) -> int:
        return len(self.noisy)

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, _ = span.indices(len(self))
        if stop <= start:
            return np.empty(0, np.float32)
        size = self._piece_frames * self._hop
        numbers = range(start // size, (stop - 1) // size + 1)
        self._forget_before(numbers[0])
        return np.concatenate(
            [self._piece(n).samples[max(start - n * size, 0) : stop - n * size] for n in numbers]
        )

    def limited_blocks(self, lowest: float, highest: float) -> Iterator[np.ndarray]:
        """The whole signal, kept within this range."""
        for start in range(0, len(self), _BLOCK_SAMPLES):
            yield limited(self, start, min(start + _BLOCK_SAMPLES, len(self)), lowest, highest)

    def variances_at(self, seconds: np.ndarray) -> np.ndarray:
        """The network's variances nearest to these rising times."""
        frames = np.round(seconds * self.rate / self._hop).astype(int).clip(0, self._frames - 1)
        numbers, rows = np.divmod(frames, self._piece_frames)
        wanted = range(numbers[0], numbers[-1] + 1)
        return np.concatenate([self._piece(n).variances[rows[numbers == n]] for n in wanted])

    def _forget_before(self, number: int) -> None:
        self._pieces = {later: piece for later, piece in self._pieces.items() if later >= number}

    def _piece(self, number: int) -> Piece:
        ahead = self._threads.size if self._threads else 0
        for later in range(number, min(number + ahead + 1, self._count)):
            if later not in self._pieces:
                self._pieces[later] = self._begin(later)
        return self._pieces[number]()

    def _begin(self, number: int) -> Callable[[], Piece]:
        """Read a piece's samples in the caller's thread, and return what delivers them enhanced."""
        start = number * self._piece_frames
        stop = min(start + self._piece_frames, self._frames) + 1  # the last hop needs the next frame too
        first, last = max(start - CONTEXT_FRAMES, 0), min(stop + CONTEXT_FRAMES, self._frames + 1)
        samples = zero_extended(self.noisy, (first - 1) * self._hop, last * self._hop)
        check_amplitude(samples)
        return self._soon(partial(self._filter.apply, samples, self._hop, slice(start - first, stop - first)))

    def _soon(self, work: Callable[[], Piece]) -> Callable[[], Piece]:
        return self._threads.pool.submit(work).result if self._threads else cache(work)
