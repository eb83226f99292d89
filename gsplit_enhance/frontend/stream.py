"""The front end on audio that arrives in chunks. The values are those of the whole recording."""

import numpy as np

from gsplit_enhance.frontend.features import Extractor, first_frame_start
from gsplit_enhance.frontend.options import FrontEnd
from gsplit_enhance.frontend.resample import Resampled
from gsplit_enhance.simd import LANES


class GrowingSignal:
    """A `Signal` as long as all that was appended. Only what has not been forgotten may be read."""

    def __init__(self) -> None:
        self._held, self._first = np.empty(0, np.float32), 0

    def __len__(self) -> int:
        return self._first + len(self._held)

    def __getitem__(self, span: slice) -> np.ndarray:
        return self._held[span.start - self._first : span.stop - self._first]

    def append(self, samples: np.ndarray) -> None:
        self._held = np.concatenate([self._held, samples])

    def forget_before(self, index: int) -> None:
        if (count := min(index - self._first, len(self._held))) > 0:
            self._held, self._first = self._held[count:], self._first + count


class ResamplingStream:
    """An output waits for at most `delay` inputs after its own time."""

    def __init__(self, rate: int, new_rate: int) -> None:
        self._source, self._rates, self._done = GrowingSignal(), (rate, new_rate), 0
        self._resampled = Resampled(self._source, rate, new_rate)
        self.delay = self._resampled.reach + 1

    def step(self, samples: np.ndarray, is_last: bool) -> np.ndarray:
        """The new samples whose filters are covered."""
        (rate, new_rate), reach = self._rates, self._resampled.reach
        self._source.append(samples)
        covered = len(self._source) if is_last else max(len(self._source) - reach, 0)
        ready = -(-covered * new_rate // rate)
        result, self._done = self._resampled[self._done : ready], ready
        self._source.forget_before(ready * rate // new_rate - reach)
        return result


class FrameStream:
    """Returns each frame of features as soon as its last sample has come."""

    def __init__(self, options: FrontEnd, key: str, vtln_warp: float) -> None:
        self._extractor, self._samples = Extractor(options, key, vtln_warp), GrowingSignal()
        self._length, self._shift = options.frame_samples, options.shift_samples
        self._start, self._done = first_frame_start(options), 0

    def step(self, samples: np.ndarray, is_last: bool) -> np.ndarray:
        self._samples.append(samples)
        if is_last:
            ready = self._extractor.count(len(self._samples))
        else:
            ready = (len(self._samples) - self._start - self._length) // self._shift + 1
        if ready <= self._done:
            return np.empty((0, self._extractor.dim), np.float32)
        skipped = self._done % LANES  # the dither depends on a frame's lane; a full vector costs no more
        rows = self._extractor.rows(self._samples, self._done - skipped, ready)[skipped:]
        self._done = ready
        margin = self._length + self._shift + LANES  # for what the recording's end reflects
        self._samples.forget_before(ready // LANES * LANES * self._shift - margin)
        return rows
