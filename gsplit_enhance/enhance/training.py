"""From clean features to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gsplit_enhance.enhance.clean_speech import check_clean
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.model import Model
from gsplit_enhance.enhance.presets import PRESETS
from gsplit_enhance.enhance.sample import Sample
from gsplit_enhance.enhance.table_fit import TableFit
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.prior import em
from gsplit_enhance.prior.level import loudness
from gsplit_enhance.prior.regimes import Regimes, check_size
from gsplit_enhance.prior.start import initial_regimes
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.recorded_noise import recorded_noises

logger = logging.getLogger(__name__)

NOISE_NEEDS_TRACKER = "--noise needs a preset with a tracker; give --preset=accurate, or leave it out"
MIN_TRAINING_FRAMES = 200
_FRAMES_PER_REGIME_AND_DIMENSION = 8
_PAUSE_SHARE = 0.1
_MOST_CEPSTRA_TO_FILTER = 20
"""An update costs the cube of the dimension. With more, the tracker works alone unless told otherwise."""


def training_cepstra(
    features: np.ndarray, coordinates: Coordinates, levelled: bool
) -> tuple[np.ndarray, float]:
    """One utterance in the models' coordinates, without digital silence, and the level taken off its C0.

    Static regimes learn from `levelled` utterances, since the tracker supplies the level when they are used.
    """
    cepstra, sound = coordinates.checked(features)
    cepstra = cepstra[sound]
    level = loudness(cepstra[:, 0]) if levelled and len(cepstra) else 0.0
    cepstra[:, 0] -= level
    return cepstra, level


def reestimated(regimes: Regimes, statistics: em.Statistics, label: str) -> Regimes:
    per_frame = statistics.log_likelihood / statistics.frames
    logger.info("%s: log-likelihood %.4f per frame over %.0f frames", label, per_frame, statistics.frames)
    return em.update(regimes, statistics)


class Trainer:
    """Takes utterances one by one, in bounded memory, and then trains. Counts of None are the preset's."""

    def __init__(
        self,
        front_end: MfccOptions,
        preset: str,
        *,
        num_regimes: int | None = None,
        num_passes: int | None = None,
        tracker_steps: int | None = None,
        check_clean: bool = True,
        seed: int = 0,
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"the preset must be one of {', '.join(PRESETS)}, not {preset!r}")
        given: dict[str, Any] = {
            "num_regimes": num_regimes,
            "num_passes": num_passes,
            "tracker_steps": tracker_steps,
        }
        self._plan = replace(
            PRESETS[preset], **{name: count for name, count in given.items() if count is not None}
        )
        check_size(self._plan.num_regimes, front_end.num_ceps)
        self._has_tracker = self._plan.has_tracker
        if self._has_tracker and self._plan.tracker_steps < 1:
            raise InputError("the tracker needs at least one training step")
        if tracker_steps is not None and not self._has_tracker:
            logger.warning(
                "--tracker-steps has no effect without a tracker; give --preset=accurate, or leave it out"
            )
        self._front_end, self._preset, self._fit_count_to_data = front_end, preset, num_regimes is None
        self._coordinates, self._rng = Coordinates(front_end), np.random.default_rng(seed)
        # Apart, so that the number of regimes does not change the tracker, nor the noise the regimes.
        (self._tracker_rng,) = self._rng.spawn(1)
        self._fit, self._check_clean = TableFit(self._coordinates), check_clean
        self._speech, self._noise = Sample(self._rng), Sample(self._tracker_rng)

    def add(self, features: np.ndarray) -> None:
        """Offer one clean utterance. Raises `InputError` if it cannot fit the front end."""
        if not self._fit.add(features):
            return
        cepstra, level = training_cepstra(features, self._coordinates, self._has_tracker)
        for start in range(0, len(cepstra), em.PIECE_FRAMES):
            self._speech.add(cepstra[start : start + em.PIECE_FRAMES], level)

    def add_noise(self, samples: Signal) -> None:
        """Offer one recording of noise, at the front end's rate and any level."""
        if not self._has_tracker:
            raise InputError(NOISE_NEEDS_TRACKER)
        for powers in recorded_noises(samples, self._front_end):
            self._noise.add(powers)

    def train(self, tracker: Network | None = None) -> Model:
        """Raises `InputError` if the utterances, taken together, do not fit the front end or are noisy.

        A `tracker` that is given takes the place of the preset's.
        """
        self._fit.check()
        plan, sample = self._plan, self._speech.pieces()
        pieces = [piece.frames for piece in sample]
        if (frames := sum(map(len, pieces))) < MIN_TRAINING_FRAMES:
            raise InputError(f"training needs {MIN_TRAINING_FRAMES} frames of sound, but has {frames}")
        if self._check_clean:
            check_clean(pieces, self._front_end.num_mel_bins)
        count, share = self._count_regimes(frames), 100 * len(pieces) / self._speech.offered
        logger.info("Training %d regimes on %d frames, about %.3g%% of the input", count, frames, share)
        regimes = initial_regimes(pieces, count, not self._has_tracker, self._rng)
        for number in range(1, plan.num_passes + 1):
            statistics = em.accumulate(regimes, pieces)
            regimes = reestimated(regimes, statistics, f"Pass {number} of {plan.num_passes}")

        if self._has_tracker and not tracker:
            from gsplit_enhance.tracker.training import train_tracker  # imports SciPy, which is slow

            noises = [piece.frames for piece in self._noise.pieces()]
            size = plan.tracker_width, plan.tracker_dilations, plan.tracker_steps
            tracker = train_tracker(self._coordinates.space, pieces, noises, *size, self._tracker_rng)
        pause = _pause(pieces, float(np.mean([piece.level for piece in sample])))
        settings = plan.settings
        if tracker and self._front_end.num_ceps > _MOST_CEPSTRA_TO_FILTER:
            settings = replace(settings, filter_weight=0.0)
        return Model(self._front_end, self._preset, settings, regimes, tracker, pause)

    def _count_regimes(self, frames: int) -> int:
        count, dim = self._plan.num_regimes, self._front_end.num_ceps
        if not (self._fit_count_to_data and self._has_tracker):
            return count
        affordable = count // 4 if dim > _MOST_CEPSTRA_TO_FILTER else count
        return max(1, min(affordable, frames // (_FRAMES_PER_REGIME_AND_DIMENSION * dim)))


def _pause(pieces: Sequence[np.ndarray], level: float) -> np.ndarray:
    frames = np.concatenate(pieces)
    quiet = frames[frames[:, 0] <= np.quantile(frames[:, 0], _PAUSE_SHARE)]
    quiet[:, 0] += level
    return np.stack([quiet.mean(axis=0), quiet.var(axis=0) + 1e-3])
