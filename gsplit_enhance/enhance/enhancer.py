"""Noisy features in, clean features and their variances out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.method import Method
from gsplit_enhance.enhance.misfit import check_frames
from gsplit_enhance.enhance.model import Model, as_cepstral
from gsplit_enhance.enhance.recursive import RecursiveMethod
from gsplit_enhance.enhance.tracked import TrackedMethod
from gsplit_enhance.errors import InputError
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.frontend.space import CepstralSpace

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
        filter_ = Filter(model.regimes, space, settings)
        self._method: Method[Any]
        if model.tracker:
            self._method = TrackedMethod(filter_, model.tracker, space.dct, settings, model.pause[0, 0])
        elif settings.contrast:
            raise InputError(
                f"--contrast needs a model with a tracker, which the {model.preset} preset lacks"
            )
        else:
            self._method = RecursiveMethod(filter_, model.regimes.dim)

    def enhance(self, features: np.ndarray, max_lookahead: int | None = None) -> Estimate:
        """Estimate one utterance's clean (frames, dim) features, and the variance of each value.

        With `max_lookahead` the result is that of a `stream`. Raises `InputError` if the features are not
        finite, or were evidently not made by the model's front end.
        """
        cepstra, sound = self._coordinates.checked(features)
        if max_lookahead is not None:
            stream = self.stream(max_lookahead)
            return _joined([stream.push(features), stream.finish()], cepstra.shape[1])
        return self._to_features(self._method.whole(cepstra[sound]) if sound.any() else None, sound)

    def stream(self, max_lookahead: int) -> "Stream":
        """Begin an utterance whose frames arrive in chunks."""
        enhance_part = partial(self._enhance_part, self._method.new_memory())
        return Stream(enhance_part, self._coordinates.space, max_lookahead)

    def _enhance_part(self, memory: object, visible: np.ndarray, start: int, end: int) -> Estimate:
        cepstra = self._coordinates.to_cepstra(visible)
        sound = self._coordinates.has_sound(cepstra)
        first, last = int(sound[:start].sum()), int(sound[:end].sum())
        estimate = self._method.part(cepstra[sound], first, last, memory) if first < last else None
        return self._to_features(estimate, sound[start:end])

    def _to_features(self, estimate: Estimate | None, sound: np.ndarray) -> Estimate:
        """Digital silence becomes a pause like those of the training data."""
        if estimate is None or not sound.all():
            filled = Estimate(*(np.tile(row, (len(sound), 1)) for row in self._model.pause))
            if estimate is not None:
                filled.means[sound], filled.variances[sound] = estimate
            estimate = filled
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
        space: CepstralSpace,
        max_lookahead: int,
    ) -> None:
        if not 0 <= max_lookahead <= MAX_LOOKAHEAD:
            raise InputError(f"--max-lookahead={max_lookahead} must be from 0 to {MAX_LOOKAHEAD} frames")
        self._enhance_part, self._space = enhance_part, space
        self._reach, self._hop = max_lookahead + 1, max_lookahead // 2 + 1
        self._frames = np.empty((0, space.options.num_ceps), np.float32)
        self._next = 0
        self._finished = False

    def push(self, features: np.ndarray) -> Estimate:
        """Take the next (frames, dim) features, and return the frames that are now ready, perhaps none."""
        if self._finished:
            raise InputError("the stream is finished; begin a new one for the next utterance")
        if len(features):
            features = np.asarray(features, np.float32)
            check_frames(features, self._space)
            self._frames = np.concatenate([self._frames, features])
        ready = []
        while self._next + self._reach <= len(self._frames):
            ready.append(self._emit(self._hop))
        return _joined(ready, self._frames.shape[1])

    def finish(self) -> Estimate:
        """End the utterance, and return its remaining frames."""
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
