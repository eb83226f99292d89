"""Noisy features in, clean features and their variances out."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gsplit_enhance.enhance.combining import averaged
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.forward_filtering import ForwardFiltering
from gsplit_enhance.enhance.method import Method
from gsplit_enhance.enhance.model import Model, as_cepstral
from gsplit_enhance.enhance.settings import idle_settings
from gsplit_enhance.enhance.table_fit import NO_SOUND, TableFit
from gsplit_enhance.enhance.tracker_guided import TrackerGuided
from gsplit_enhance.enhance.wrong_front_end import check_frames
from gsplit_enhance.errors import InputError
from gsplit_enhance.estimate import Estimate

logger = logging.getLogger(__name__)

MAX_LOOKAHEAD = 300
_STREAM_HISTORY = 200


class Enhancer:
    """Enhances with a `Model`. Keywords override its `Settings`. Threads may share one."""

    def __init__(self, model: Model, **overrides: Any) -> None:
        model = as_cepstral(model)
        settings = replace(model.settings, **overrides)
        self._model, self._coordinates = model, Coordinates(model.front_end)
        space = self._coordinates.space
        if settings.num_splits and settings.num_directions > 2 * model.regimes.dim:
            raise InputError(f"--num-directions exceeds the state's {2 * model.regimes.dim} dimensions")
        for message in idle_settings(settings, overrides, has_tracker=bool(model.tracker)):
            logger.warning(message)
        filter_ = Filter(model.regimes, space, settings)
        self._method: Method[Any]
        if model.tracker:
            self._method = TrackerGuided(
                filter_, model.regimes, model.tracker, space, settings, model.pause[0, 0]
            )
        elif settings.contrast:
            raise InputError(
                f"--contrast needs a model with a tracker, which the {model.preset} preset lacks; "
                "leave it out, or train with --preset=accurate"
            )
        else:
            self._method = ForwardFiltering(filter_, space.dct)

    def enhance(
        self, features: np.ndarray, max_lookahead: int | None = None, *, check_fit: bool = True
    ) -> Estimate:
        """Estimate one utterance's clean (frames, dim) features, and the variance of each value.

        With `max_lookahead` the result is that of a `stream`. Raises `InputError` if the features are not
        finite. With `check_fit` it also does so if the model's front end evidently did not make them, and
        logs a warning if they hold no sound.
        """
        if check_fit and not TableFit(self._coordinates).add(features):
            logger.warning(NO_SOUND)
        cepstra, sound = self._coordinates.checked(features)
        if max_lookahead is not None:
            stream = self._stream(max_lookahead, check_sound=False)
            return _joined([stream.push(features), stream.finish()], cepstra.shape[1])
        return self._estimate(self._method.whole, cepstra[sound], sound)

    def combine(self, features: np.ndarray, other: Estimate, *, check_fit: bool = True) -> Estimate:
        """The average of `enhance`'s result and another estimate, such as `AudioEnhancer.features` gives.

        The two err differently, which helps most where they are about equally good.
        """
        self.check_can_combine()
        if np.shape(features) != other.means.shape:
            raise InputError(
                f"the features have shape {np.shape(features)}, and the estimate {other.means.shape}"
            )
        return averaged(self.enhance(features, check_fit=check_fit), other, 0.5)

    def check_can_combine(self) -> None:
        if not self._model.tracker:
            raise InputError(
                f"the {self._model.preset} preset is too weak to average with; train with --preset=accurate"
            )

    def stream(self, max_lookahead: int) -> Stream:
        """Begin an utterance whose frames arrive in chunks. If it ends with no sound, a warning is logged."""
        return self._stream(max_lookahead, check_sound=True)

    def _stream(self, max_lookahead: int, check_sound: bool) -> Stream:
        enhance_part = partial(self._enhance_part, self._method.new_memory())
        return Stream(enhance_part, self._coordinates, max_lookahead, check_sound)

    def _enhance_part(self, memory: object, visible: np.ndarray, start: int, end: int) -> Estimate:
        cepstra = self._coordinates.to_cepstra(visible)
        sound = self._coordinates.has_sound(cepstra)
        first, last = int(sound[:start].sum()), int(sound[:end].sum())
        part = partial(self._method.part, start=first, end=last, memory=memory)
        return self._estimate(part, cepstra[sound], sound[start:end])

    def _estimate(
        self, method: Callable[[np.ndarray], Estimate], noisy: np.ndarray, sound: np.ndarray
    ) -> Estimate:
        """`method` gives the frames where `sound` is true. The others become a pause of the training data."""
        gap = self._coordinates.scale_gap(noisy, self._model.pause[0, 0]) if len(noisy) else 0.0
        noisy[:, 0] -= gap
        if sound.all():
            estimate = method(noisy)
        else:
            estimate = Estimate(*(np.tile(row, (len(sound), 1)) for row in self._model.pause))
            if sound.any():
                estimate.means[sound], estimate.variances[sound] = method(noisy)
        estimate.means[:, 0] += gap
        if not np.isfinite(estimate.means.sum() + estimate.variances.sum()):
            raise InputError("the features are too far from any speech or noise for the filter to follow")
        return Estimate(*self._coordinates.to_features(*estimate))


class Stream:
    """One utterance, enhanced as it arrives. The numbers do not depend on how it is cut into chunks.

    No frame's estimate uses, or waits for, more than `max_lookahead` later frames.
    `Enhancer.stream` makes one, with an `enhance_part(visible, start, end)` for this utterance alone.
    """

    def __init__(
        self,
        enhance_part: Callable[[np.ndarray, int, int], Estimate],
        coordinates: Coordinates,
        max_lookahead: int,
        check_sound: bool,
    ) -> None:
        if not 0 <= max_lookahead <= MAX_LOOKAHEAD:
            raise InputError(f"--max-lookahead={max_lookahead} must be from 0 to {MAX_LOOKAHEAD} frames")
        self._enhance_part, self._coordinates = enhance_part, coordinates
        self._reach, self._hop = max_lookahead + 1, max_lookahead // 2 + 1
        self._frames = np.empty((0, coordinates.space.options.num_ceps), np.float32)
        self._next = 0
        self._finished, self._awaiting_sound = False, check_sound

    def push(self, features: np.ndarray) -> Estimate:
        """Take the next (frames, dim) features, and return the frames that are now ready, perhaps none."""
        if self._finished:
            raise InputError("the stream is finished; begin a new one for the next utterance")
        if len(features):
            features = np.asarray(features, np.float32)
            check_frames(features, self._coordinates.space)
            self._awaiting_sound = self._awaiting_sound and self._coordinates.is_soundless(features)
            self._frames = np.concatenate([self._frames, features])
        ready = []
        while self._next + self._reach <= len(self._frames):
            ready.append(self._emit(self._hop))
        return _joined(ready, self._frames.shape[1])

    def finish(self) -> Estimate:
        """End the utterance, and return its remaining frames."""
        if self._awaiting_sound and len(self._frames) and not self._finished:
            logger.warning(NO_SOUND)
        self._finished, remaining = True, len(self._frames) - self._next
        return _joined([self._emit(remaining)] if remaining else [], self._frames.shape[1])

    def _emit(self, count: int) -> Estimate:
        visible = self._frames[: self._next + self._reach]
        estimate = self._enhance_part(visible, self._next, self._next + count)
        forgotten = max(0, self._next + count - _STREAM_HISTORY)
        self._frames, self._next = self._frames[forgotten:], self._next + count - forgotten
        return estimate


def _joined(pieces: list[Estimate], dim: int) -> Estimate:
    nothing = np.empty((0, dim), np.float32)
    return Estimate(*(np.concatenate(rows) for rows in zip((nothing, nothing), *pieces, strict=True)))
