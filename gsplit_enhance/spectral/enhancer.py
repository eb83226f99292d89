"""Noisy audio in; clean audio, or any front end's features with their variances, out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.features import feature_blocks, first_frame_start, on_scale_of_dither
from gsplit_enhance.frontend.options import FrontEnd
from gsplit_enhance.frontend.resample import at_rate
from gsplit_enhance.frontend.signal import Signal, is_unit_scale
from gsplit_enhance.spectral.graph import Graph
from gsplit_enhance.spectral.grid import AUDIO_STRENGTH
from gsplit_enhance.spectral.limiter import sample_limits
from gsplit_enhance.spectral.live import LiveSignal
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.spectral.signal import EnhancedSignal, SpectralFilter, Threads
from gsplit_enhance.spectral.streams import AudioStream, FeatureStream
from gsplit_enhance.spectral.variances import variance_map


class AudioEnhancer:
    """Enhances with a spectral model. Threads may share one, and it can be pickled or forked into workers."""

    def __init__(self, model: SpectralModel) -> None:
        if not isinstance(model, SpectralModel):
            raise InputError('AudioEnhancer takes a spectral model, such as load_model("builtin:general")')
        self._model, self._graph = model, Graph(model.graph)
        self._signal_type = LiveSignal if self._graph.is_live else EnhancedSignal

    def __reduce__(self) -> tuple[Any, ...]:
        return AudioEnhancer, (self._model,)

    def audio(self, samples: np.ndarray, rate: float, strength: float = AUDIO_STRENGTH) -> np.ndarray:
        """What `enhance-audio` does. The result has the shape, type and scale of `samples`.

        These are floats within ±1, or on the 16-bit scale. If they have two axes, the shorter counts
        channels.
        """
        samples = np.asarray(samples)
        if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
            raise InputError(
                f"expected one or two axes of signed samples, not {samples.dtype} {samples.shape}"
            )
        if samples.ndim == 2:
            axis = int(samples.shape[1] >= samples.shape[0])
            return np.apply_along_axis(self.audio, axis, samples, rate, strength)
        result, done = np.empty_like(samples), 0
        limits = sample_limits(samples.dtype, is_unit_scale(samples))
        for block in self.signal_for_audio(samples, rate, strength).limited_blocks(*limits):
            result[done : done + len(block)] = block.round() if samples.dtype.kind == "i" else block
            done += len(block)
        return result if strength else samples.copy()

    def features(
        self,
        samples: np.ndarray,
        front_end: FrontEnd,
        rate: float | None = None,
        strength: float = 1.0,
        key: str = "",
        vtln_warp: float = 1.0,
    ) -> Estimate:
        """What `compute-mfcc --enhance` and `compute-fbank --enhance` do, by the type of `front_end`.

        `samples` is one channel, as for `compute_mfcc`. It is resampled if its `rate` is not the front end's.
        """
        scaled = on_scale_of_dither(np.asarray(samples), front_end)
        signal = self.signal_for_features(scaled, rate or front_end.sample_frequency, strength)
        blocks = zip(*estimate_blocks(signal, front_end, key, vtln_warp), strict=True)
        return Estimate(*map(np.concatenate, blocks))

    def audio_stream(
        self, rate: float, strength: float = AUDIO_STRENGTH, unit_scale: bool | None = None
    ) -> AudioStream:
        """Begin one channel that arrives in chunks, to come out as from `audio`. Needs a live model.

        `unit_scale` says whether float samples lie within ±1. By default the samples so far decide.
        """
        return AudioStream(self._live_filter("audio_gains", strength), rate, unit_scale)

    def feature_stream(
        self,
        front_end: FrontEnd,
        rate: float | None = None,
        strength: float = 1.0,
        key: str = "",
        vtln_warp: float = 1.0,
        unit_scale: bool | None = None,
    ) -> FeatureStream:
        """As `audio_stream`, for the result of `features`."""
        filter_ = self._live_filter("feature_gains", strength)
        return FeatureStream(
            filter_, rate or front_end.sample_frequency, unit_scale, front_end, key, vtln_warp
        )

    def signal_for_audio(
        self, noisy: Signal, rate: float, strength: float, threads: Threads | None = None
    ) -> EnhancedSignal:
        return self._signal_type(noisy, rate, self._filter("audio_gains", strength), threads)

    def signal_for_features(
        self, noisy: Signal, rate: float, strength: float, threads: Threads | None = None
    ) -> EnhancedSignal:
        return self._signal_type(noisy, rate, self._filter("feature_gains", strength), threads)

    def _live_filter(self, gains: str, strength: float) -> SpectralFilter:
        if not self._graph.is_live:
            raise InputError("this model reads seconds ahead, so it cannot stream; use builtin:live")
        return self._filter(gains, strength)

    def _filter(self, gains: str, strength: float) -> SpectralFilter:
        check_strength(strength)
        return SpectralFilter(self._graph, gains, strength)


def check_strength(strength: float) -> None:
    if not 0 <= strength <= 1:
        raise InputError(f"--strength must be from 0 to 1, not {strength:g}")


def estimate_blocks(
    signal: EnhancedSignal, front_end: FrontEnd, key: str, vtln_warp: float
) -> Iterator[Estimate]:
    """The signal's features and their variances, some thousand frames at a time."""
    centre = first_frame_start(front_end) + front_end.frame_samples / 2
    for features in feature_blocks(
        at_rate(signal, signal.rate, front_end.sample_frequency), front_end, key, vtln_warp
    ):
        centres = centre + front_end.shift_samples * np.arange(len(features))
        band_variances = signal.variances_at(centres / front_end.sample_frequency)
        yield Estimate(features, variance_map(front_end)(band_variances, features))
        centre += front_end.shift_samples * len(features)
