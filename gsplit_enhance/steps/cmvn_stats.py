"""CMVN statistics for new features that normalise as the recipe's did for the old ones.

Kaldi keeps a speaker's statistics as the matrix [[Σx, frames], [Σx², 0]].
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from gsplit_enhance.errors import InputError

logger = logging.getLogger(__name__)

_VARIANCE_FLOOR = 1e-20  # Kaldi's

Statistics = dict[str, np.ndarray]


def statistics_of(features: np.ndarray) -> np.ndarray:
    values = features.astype(np.float64)
    return np.column_stack([[values.sum(axis=0), (values**2).sum(axis=0)], [len(values), 0]])


def mean_and_variance(statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Statistics of one row hold means alone; their variance is 1."""
    if len(statistics) not in (1, 2) or not (np.isfinite(statistics).all() and statistics[0, -1] >= 1):
        raise InputError("expected CMVN statistics: two finite rows, with a count of 1 or more")
    mean, *squares = statistics[:, :-1].astype(np.float64) / statistics[0, -1]
    return mean, np.maximum(squares[0] - mean**2, _VARIANCE_FLOOR) if squares else np.ones_like(mean)


def carry_over(
    earlier: Mapping[str, np.ndarray], new: Statistics, old_of: Callable[[str], np.ndarray | None]
) -> Statistics:
    """Each speaker's statistics, given the recipe's `earlier` ones.

    `new` holds those of the speaker's own new features. `old_of` gives those of the same utterances' old
    features, if they can be read.
    """
    sharers = defaultdict(list)
    for speaker in filter(earlier.__contains__, new):
        is_own = earlier[speaker][0, -1] == new[speaker][0, -1]  # even if a copy of the speaker has the same
        sharers[speaker if is_own else earlier[speaker].tobytes()].append(speaker)
    result, notes = dict(new), defaultdict[str, list[str]](list)
    for speakers in sharers.values():
        given, own = earlier[speakers[0]], np.sum([new[speaker] for speaker in speakers], axis=0)
        fake = np.flatnonzero(np.equal(mean_and_variance(given), [[0], [1]]).all(axis=0))
        if len(fake) == given.shape[1] - 1:
            statistics, fake = own, np.arange(own.shape[1] - 1)
        elif given[0, -1] == own[0, -1]:
            statistics = own
        elif len(speakers) > 1 and given.shape[1] == own.shape[1]:
            statistics = given
            notes["kept, as global statistics belong to the recogniser"] += speakers
        elif (old := old_of(speakers[0])) is not None and given.shape[1] == old.shape[1] == own.shape[1]:
            statistics = _moved(given, old, own)
            notes["moved as far as the features have moved"] += speakers
        else:
            notes["recomputed, as there are no old features of that size to relate them to"] += speakers
            result |= {speaker: _with_fake_dimensions(new[speaker], fake) for speaker in speakers}
            continue
        result |= dict.fromkeys(speakers, _with_fake_dimensions(statistics, fake))
    for note, speakers in notes.items():
        logger.warning(
            "cmvn.scp: the statistics of %d speakers, among them %s, come from other frames than their "
            "own. They are %s; see --cmvn.",
            *(len(speakers), speakers[0], note),
        )
    return result


def _moved(given: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Estimate a larger set's new statistics from the change in a part of it."""
    means, variances = zip(*map(mean_and_variance, (given, old, new)), strict=True)
    mean, variance = means[0] - means[1] + means[2], variances[0] / variances[1] * variances[2]
    return given[0, -1] * np.column_stack([[mean, variance + mean**2], [1, 0]])


def _with_fake_dimensions(statistics: np.ndarray, dimensions: np.ndarray) -> np.ndarray:
    """A mean of 0 and a variance of 1 leave a dimension alone."""
    statistics, dimensions = statistics.copy(), dimensions[dimensions < statistics.shape[1] - 1]
    statistics[0, dimensions], statistics[1:, dimensions] = 0, statistics[0, -1]
    return statistics
