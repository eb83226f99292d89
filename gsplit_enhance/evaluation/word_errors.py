"""Word accuracy, with bootstrap confidence intervals.

Utterances whose errors are not independent are resampled together. By default those are the keys that end in
the same text after their last "-": one recording under the many conditions of a recipe.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError

RESAMPLES = 2000

# For each utterance, its word errors and the number of words spoken.
Counts = Mapping[str, tuple[int, int]]


class Interval(NamedTuple):
    """A figure in percent, and its interval, which is of 95% unless stated."""

    value: float
    low: float
    high: float


def plain_words(transcript: str) -> list[str]:
    """Without case, punctuation, or marks such as <unk> and [noise], in which recognisers differ."""
    spoken = re.sub(r"<[^<> ]*>|\[[^][ ]*\]", " ", transcript.casefold().replace("’", "'"))
    kept = (" " if unicodedata.category(sign)[0] == "P" and sign != "'" else sign for sign in spoken)
    return [word for part in "".join(kept).split() if (word := part.strip("'"))]


def recording_of(key: str) -> str:
    return key.rpartition("-")[2]


def edit_distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    row = list(range(len(hypothesis) + 1))
    for spoken in reference:
        above, row = row, [row[0] + 1]
        for index, heard in enumerate(hypothesis):
            row.append(min(above[index] + (spoken != heard), above[index + 1] + 1, row[-1] + 1))
    return row[-1]


def count_errors(references: Mapping[str, Sequence[str]], hypotheses: Mapping[str, Sequence[str]]) -> Counts:
    """An utterance with no hypothesis counts as wholly deleted."""
    return {
        key: (edit_distance(said, hypotheses.get(key, ())), len(said)) for key, said in references.items()
    }


def accuracy(counts: Counts, group_of: Callable[[str], str] = recording_of) -> Interval:
    """100 (1 − errors / words)."""
    return _bootstrap({key: (words - errors, words) for key, (errors, words) in counts.items()}, group_of, 95)


def gain(
    counts: Counts, baseline: Counts, group_of: Callable[[str], str] = recording_of, level: float = 95
) -> Interval:
    """Accuracy minus that of `baseline` on the same utterances. Pairing makes the interval narrower."""
    return _bootstrap(
        {key: (baseline[key][0] - errors, words) for key, (errors, words) in counts.items()}, group_of, level
    )


def _bootstrap(fractions: Counts, group_of: Callable[[str], str], level: float) -> Interval:
    recordings: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for key in sorted(fractions):
        recordings[group_of(key)] += fractions[key]
    totals = np.array(list(recordings.values())).reshape(-1, 2)
    if not totals[:, 1].any():
        raise InputError("there are no reference words to score")
    rng = np.random.default_rng(0)
    sums = np.array(
        [totals[rng.integers(len(totals), size=len(totals))].sum(axis=0) for _ in range(RESAMPLES)]
    )
    low, high = np.percentile(100 * sums[:, 0] / np.maximum(sums[:, 1], 1), [50 - level / 2, 50 + level / 2])
    return Interval(float(100 * totals[:, 0].sum() / totals[:, 1].sum()), float(low), float(high))
