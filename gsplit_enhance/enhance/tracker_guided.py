"""The default method: a tracker guides the filter, and their two estimates merge.

For whole utterances, the built-in band network may have a share in the result.
"""

import numpy as np

from gsplit_enhance.enhance.combining import BAND_NETWORK_CAP, TRACKER_CAP, averaged, capped_by_change, mixed
from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.kernel.arguments import Noise
from gsplit_enhance.enhance.settings import Settings
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.prior.level import loudness
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.simd.products import column_means
from gsplit_enhance.spectral.band_graph import BandGraph
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.tracker import Track, track

WINDOW_FRAMES = 480
OVERLAP_FRAMES = 80
"""Longer recordings are enhanced in windows, about as long as the mixtures that the tracker learned from."""
_FILTER_HISTORY = 16
"""Past frames that the filter rereads in a stream, to settle the chain."""
_MOST_REGIMES_TO_ALWAYS_FILTER = 64
_LEAST_DOUBT = 0.155
"""With more regimes, the filter runs where its share times the tracker's `_doubt` exceeds this."""
_SPEECHLESS_DROP = (3.5, 5.0)
"""Speech found this far below the noisy loudness, in nepers of mel power, is perhaps and surely absent."""


def _per_span(means: np.ndarray, variances: np.ndarray, span: int) -> Noise:
    """One Gaussian for each span of frames."""
    starts = np.arange(0, len(means), span)
    counts = np.minimum(len(means) - starts, span)[:, None].astype(np.float32)
    centres = np.add.reduceat(means, starts) / counts
    scatter = (means - centres.repeat(span, axis=0)[: len(means)]) ** 2
    return Noise(centres, np.add.reduceat(variances + scatter, starts) / counts)


def _doubt(seen: Track) -> float:
    """The share of the clean speech's variance that the estimate leaves open, averaged over the cepstra."""
    variances = column_means(seen.speech_variances)
    return float((variances / (variances + seen.speech.var(axis=0))).mean())


class TrackerGuided:
    def __init__(
        self,
        filter_: Filter,
        regimes: Regimes,
        network: Network,
        space: CepstralSpace,
        settings: Settings,
        pause_c0: float,
    ) -> None:
        self._filter, self._network, self._settings = filter_, network, settings
        self._least_doubt = _LEAST_DOUBT if regimes.count > _MOST_REGIMES_TO_ALWAYS_FILTER else 0.0
        self._dct, self._pause_c0 = space.dct.astype(np.float32), pause_c0
        self._general = BandGraph(space.options) if settings.general_weight else None

    def new_memory(self) -> None:
        """A stream needs only the frames that it is shown."""

    def whole(self, noisy: np.ndarray) -> Estimate:
        if len(noisy) <= WINDOW_FRAMES:
            return self._window(noisy)
        count = -(-(len(noisy) - OVERLAP_FRAMES) // (WINDOW_FRAMES - OVERLAP_FRAMES))
        starts = np.arange(count + 1) * (len(noisy) - OVERLAP_FRAMES) // count
        fade_out = np.linspace(1.5, -0.5, OVERLAP_FRAMES, dtype=np.float32).clip(0, 1)[:, None]
        out = Estimate(np.empty_like(noisy), np.empty_like(noisy))
        for start, end in zip(starts[:-1], starts[1:] + OVERLAP_FRAMES, strict=True):
            for whole, piece in zip(out, self._window(noisy[start:end]), strict=True):
                if start:
                    overlap = piece[:OVERLAP_FRAMES]
                    overlap += fade_out * (whole[start : start + OVERLAP_FRAMES] - overlap)
                whole[start:end] = piece
        return out

    def part(self, visible: np.ndarray, start: int, end: int, memory: None) -> Estimate:
        first = max(0, start - _FILTER_HISTORY)
        return Estimate(*(rows[start - first : end - first] for rows in self._estimate(visible, first)))

    def _window(self, noisy: np.ndarray) -> Estimate:
        weight = self._settings.general_weight
        if not self._general:
            return self._own_window(noisy)
        general = capped_by_change(self._general(noisy), noisy, BAND_NETWORK_CAP)
        self._level_long_pause(general.means[:, 0], noisy[:, 0], general.means[:, 0])
        return general if weight == 1 else averaged(self._own_window(noisy), general, weight)

    def _own_window(self, noisy: np.ndarray) -> Estimate:
        return capped_by_change(self._estimate(noisy, 0), noisy, TRACKER_CAP)

    def _estimate(self, noisy: np.ndarray, first: int) -> Estimate:
        """The frames from `first` on."""
        seen = track(self._network, noisy, self._dct)
        estimate = Estimate(seen.speech[first:], seen.speech_variances[first:])
        if self._settings.filter_weight * _doubt(seen) > self._least_doubt:
            estimate = self._merged_with_filter(noisy, seen, first)
        estimate = self._with_contrast(estimate, seen.speech, seen.speech_variances)
        self._level_long_pause(estimate.means[:, 0], noisy[:, 0], seen.speech[:, 0])
        return estimate

    def _merged_with_filter(self, noisy: np.ndarray, seen: Track, first: int) -> Estimate:
        noise = _per_span(seen.noise[first:] - seen.channel, seen.noise_variances[first:], self._filter.span)
        filtered = self._filter.run(noisy[first:] - seen.channel, noise)
        return mixed(
            Estimate(seen.speech[first:], seen.speech_variances[first:]),
            Estimate(filtered.means + seen.channel, filtered.variances),
            self._settings.filter_weight,
        )

    def _level_long_pause(self, c0: np.ndarray, noisy_c0: np.ndarray, tracked_c0: np.ndarray) -> None:
        """With no speech in view, raise `c0` to a training pause's level, but not above the noisy one.

        The tracker works relative to the loudest frames. It takes a lone pause for noise as loud as speech,
        and so would put even a quiet pause some 40 dB lower.
        """
        drop = (loudness(noisy_c0) - loudness(tracked_c0)) / self._dct.shape[1] ** 0.5
        if drop > _SPEECHLESS_DROP[0]:
            floor = np.minimum(noisy_c0[-len(c0) :], self._pause_c0)
            c0 += np.interp(drop, _SPEECHLESS_DROP, (0, 1)) * np.maximum(floor - c0, 0)

    def _with_contrast(
        self, estimate: Estimate, context: np.ndarray, context_variances: np.ndarray
    ) -> Estimate:
        """x ← x + contrast × min(p / p₀, 1) × (x − m₀), where speech nearby has mean m₀ and variance p₀.

        A posterior mean varies less than clean speech does, by its own variance p. A recogniser trained on
        clean speech mistakes such frames for blurred sounds, so part of the spread is given back.
        """
        centre = column_means(context)
        spread = column_means((context - centre) ** 2 + context_variances)
        gain = self._settings.contrast * np.minimum(estimate.variances / spread, 1)
        return Estimate(estimate.means + gain * (estimate.means - centre), estimate.variances)
