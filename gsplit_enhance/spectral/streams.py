"""Samples in chunks of any size, through a live model. Both streams are `Streaming`, for one thread each."""

from collections.abc import Iterator

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.features import drowns_unit_scale, first_frame_start
from gsplit_enhance.frontend.options import FrontEnd
from gsplit_enhance.frontend.signal import FULL_SCALE, UNIT_SCALE_HEADROOM, check_amplitude
from gsplit_enhance.frontend.stream import FrameStream, ResamplingStream
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.limiter import CausalLimiter, sample_limits
from gsplit_enhance.spectral.live import LiveFilter
from gsplit_enhance.spectral.signal import SpectralFilter
from gsplit_enhance.spectral.variances import variance_map

_NOTHING = np.empty(0, np.float32)


class _Hops:
    """Checks a stream's chunks, gathers them into hops, and enhances those."""

    def __init__(self, filter_: SpectralFilter, rate: float, unit_scale: bool | None) -> None:
        self.size = stft.hop_at(rate)
        self.filter = LiveFilter(filter_, self.size)
        self.dtype: np.dtype = np.dtype(np.float32)
        self.is_unit_scale, self._knows_scale = bool(unit_scale), unit_scale is not None
        self._hop, self._received, self._finished = np.zeros(self.size, np.float32), 0, False

    def push(self, samples: np.ndarray) -> Iterator[np.ndarray]:
        """The result of each step of `filter`. That of the recording's first is empty."""
        samples = self._checked(np.asarray(samples))
        while len(samples):
            filled = self._received % self.size
            part, samples = samples[: self.size - filled], samples[self.size - filled :]
            self._hop[filled : filled + len(part)] = part
            self._received += len(part)
            if filled + len(part) == self.size:
                yield self._step(self._received - 2 * self.size)

    def finish(self) -> Iterator[np.ndarray]:
        if self._received and not self._finished:
            if filled := self._received % self.size:
                self._hop[filled:] = 0
                yield self._step(self._received - filled - self.size)
            self._hop[:] = 0
            yield self._step(self._received - (filled or self.size))
        self._finished = True

    def _checked(self, samples: np.ndarray) -> np.ndarray:
        """A chunk that is refused changes nothing."""
        if self._finished:
            raise InputError("the stream is finished; begin a new one for the next recording")
        if samples.ndim != 1 or samples.dtype.kind not in "fi":
            raise InputError(f"expected one channel of signed samples, not {samples.dtype} {samples.shape}")
        if len(samples) and (samples.dtype.kind == "f" or samples.itemsize > 4):
            check_amplitude(samples)
        if not self._received:
            self.dtype = samples.dtype
        elif len(samples) and samples.dtype != self.dtype:
            raise InputError(f"the stream began with {self.dtype} samples, and these are {samples.dtype}")
        return samples

    def _step(self, start: int) -> np.ndarray:
        """What lies within the recording of the hop that this step completes, which begins at `start`."""
        if not self._knows_scale and self.dtype.kind == "f":
            self._judge_scale(self._hop)
        enhanced = self.filter.step(self._hop)
        return enhanced[: self._received - start] if start >= 0 else _NOTHING

    def _judge_scale(self, hop: np.ndarray) -> None:
        """`is_unit_scale` of all the samples so far."""
        self._knows_scale = bool(np.abs(hop).max() > UNIT_SCALE_HEADROOM)
        self.is_unit_scale = not self._knows_scale and (self.is_unit_scale or bool((hop % 1).any()))


class AudioStream:
    """Returns samples of the type and scale that it is given, and in all as many.

    A sample comes out once at most `delay` later ones have gone in: under two hops, or about 32 ms.
    """

    def __init__(self, filter_: SpectralFilter, rate: float, unit_scale: bool | None) -> None:
        self._hops = _Hops(filter_, rate, unit_scale)
        self._limiter = CausalLimiter(self._hops.size) if filter_.strength else None
        self.delay = 2 * self._hops.size - 1

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Take the next samples, and return those that are now ready, perhaps none."""
        return self._joined(self._hops.push(samples))

    def finish(self) -> np.ndarray:
        """End the recording, and return its remaining samples."""
        return self._joined(self._hops.finish())

    def _joined(self, hops: Iterator[np.ndarray]) -> np.ndarray:
        ready = [self._delivered(hop) for hop in hops if len(hop)]
        return ready[0] if len(ready) == 1 else np.concatenate([np.empty(0, self._hops.dtype), *ready])

    def _delivered(self, hop: np.ndarray) -> np.ndarray:
        dtype = self._hops.dtype
        if self._limiter:
            hop = self._limiter.apply(hop, *sample_limits(dtype, self._hops.is_unit_scale))
        return (np.rint(hop) if dtype.kind == "i" else hop).astype(dtype, copy=False)


class FeatureStream:
    """Returns features with their variances.

    A frame comes out once at most `delay` samples after its last have gone in: about 32 ms, and up to 1 ms
    more if the audio is resampled.
    """

    def __init__(
        self,
        filter_: SpectralFilter,
        rate: float,
        unit_scale: bool | None,
        front_end: FrontEnd,
        key: str,
        vtln_warp: float,
    ) -> None:
        self._hops, self._rate, self._front_end = _Hops(filter_, rate, unit_scale), rate, front_end
        self._frames, self._variance_map = FrameStream(front_end, key, vtln_warp), variance_map(front_end)
        self._resampler, self.delay = None, 2 * self._hops.size - 1
        if rate != front_end.sample_frequency:
            self._resampler = ResamplingStream(int(rate), int(front_end.sample_frequency))
            self.delay += self._resampler.delay
        self._centre = first_frame_start(front_end) + front_end.frame_samples / 2
        self._shift = front_end.shift_samples
        self._variances: list[np.ndarray] = []  # the network's, from its frame `_first_kept` on
        self._first_kept = 0

    def push(self, samples: np.ndarray) -> Estimate:
        """Take the next samples, and return the frames that are now ready, perhaps none."""
        return self._estimate(self._hops.push(samples), is_last=False)

    def finish(self) -> Estimate:
        """End the recording, and return its remaining frames."""
        return self._estimate(self._hops.finish(), is_last=True)

    def _estimate(self, hops: Iterator[np.ndarray], is_last: bool) -> Estimate:
        ready = []
        for hop in hops:
            is_scaled = self._hops.is_unit_scale and drowns_unit_scale(self._front_end)
            ready.append(hop * FULL_SCALE if is_scaled else hop)
            self._variances.append(self._hops.filter.variances())
        if is_last and ready:
            self._variances.pop()  # that frame is centred past the end
        samples = ready[0] if len(ready) == 1 else np.concatenate([_NOTHING, *ready])
        if self._resampler:
            samples = self._resampler.step(samples, is_last)
        features = self._frames.step(samples, is_last)
        if not len(features):
            return Estimate(features, features.copy())
        band_variances = np.array([self._next_variances() for _ in range(len(features))])
        return Estimate(features, self._variance_map(band_variances, features))

    def _next_variances(self) -> np.ndarray:
        """The network's variances nearest to the centre of the front end's next frame."""
        nearest = round(self._centre / self._front_end.sample_frequency * self._rate / self._hops.size)
        passed = min(nearest - self._first_kept, len(self._variances) - 1)
        del self._variances[:passed]
        self._centre, self._first_kept = self._centre + self._shift, self._first_kept + passed
        return self._variances[0]
