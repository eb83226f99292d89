"""Whether a table of features fits a front end. One front end makes a whole table, so its utterances vote."""

from collections import Counter

import numpy as np

from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.wrong_front_end import FITS, MEAN_REMOVED, check_frames, examine, levels
from gsplit_enhance.errors import InputError
from gsplit_enhance.simd.products import column_means

NO_SOUND = (
    "there is only silence or dither; if the audio was floats within ±1, "
    "multiply it by 32768 and compute the features again"
)

_FEWEST_VOTES = 3
"""This many utterances establish what none of them proves alone."""
_FRAMES_TO_TRUST = 2000
_FITTING_TO_SPARE = 100
_LARGEST_NORMALISED_MEAN = 0.2
"""In deviations, over a whole table."""
_LARGEST_NORMALISED_LEVEL = 7.0
"""In nepers. A quieter opening may be part of a table that was normalised as a whole."""


def _refusal(cause: str) -> InputError:
    return InputError(
        f"the features do not fit the model's front end: {cause}. "
        "Make them with compute-mfcc and the model's options"
    )


class TableFit:
    """Takes a table's utterances one by one, in constant memory."""

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        self._causes: Counter[str] = Counter()
        self._fitting = self._proven = self._soundless = self._frames = 0
        self._moments = np.zeros((2, coordinates.space.options.num_ceps))

    def add(self, features: np.ndarray) -> bool:
        """Whether the utterance has any sound. Raises `InputError` if it certainly does not fit."""
        features = np.asarray(features, np.float32)
        check_frames(features, self._coordinates.space)
        moments = np.array([column_means(features), column_means(features**2)])
        finding = FITS if self._is_like_the_rest(moments[1]) else examine(features, self._coordinates.space)
        if finding and finding.cause:
            self._causes[finding.cause] += 1
            if finding.certain:
                self._proven += 1
                raise _refusal(finding.cause)
        elif self._coordinates.is_soundless(features):
            self._soundless += 1
            return False
        if finding:
            self._fitting += not finding.cause
            self._frames += len(features)
            self._moments += len(features) * moments
        return True

    def _is_like_the_rest(self, squares: np.ndarray) -> bool:
        """Examining costs a good part of what enhancing does, so a large table spares its typical members."""
        if self._fitting < _FITTING_TO_SPARE:
            return False
        usual = self._moments[1] / self._frames
        return bool(0.5 < squares[0] / usual[0] < 2 and 0.4 < squares[1:].sum() / usual[1:].sum() < 2.5)

    @property
    def is_settled(self) -> bool:
        """Whether the rest of the table is unlikely to change what `check` says."""
        against = self._causes.total()
        if against > self._fitting:
            return against >= 3 * _FEWEST_VOTES
        if self._frames < _FRAMES_TO_TRUST:
            return False
        space = self._coordinates.space
        mean = space.to_orthonormal(self._moments[:1] / self._frames)
        return bool(levels(mean, space.options)[0] > _LARGEST_NORMALISED_LEVEL)

    def check(self) -> None:
        """Raise `InputError`, naming the likely cause, if the utterances so far do not fit."""
        against = self._causes.total()
        if against > self._fitting and (against >= _FEWEST_VOTES or (self._proven and not self._fitting)):
            raise _refusal(self._causes.most_common(1)[0][0])
        if self._fitting >= _FEWEST_VOTES and self._largest_mean() < _LARGEST_NORMALISED_MEAN:
            raise _refusal(MEAN_REMOVED)
        if self._soundless >= _FEWEST_VOTES and not self._frames:
            raise InputError(NO_SOUND)

    def _largest_mean(self) -> float:
        """Of any column, in deviations."""
        means, squares = self._moments / self._frames
        return float(np.max(np.abs(means) / np.sqrt(np.maximum(squares - means**2, 1e-6))))
