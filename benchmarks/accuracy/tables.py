"""The rows of the benchmark's tables."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.corpus import column_of, recording_of
from benchmarks.accuracy.front_ends import Output
from benchmarks.accuracy.judges import Transcripts
from benchmarks.accuracy.mixtures import SNRS
from gsplit_enhance import append_deltas, apply_cmn
from gsplit_enhance.evaluation.by_distance import Distances
from gsplit_enhance.evaluation.tables import cell
from gsplit_enhance.evaluation.word_errors import Counts, Interval, accuracy, count_errors, gain
from gsplit_enhance.kaldi.tables import TableReader

NOISY_COLUMNS = tuple(f"{snr} dB" for snr in SNRS)
COLUMNS = (*NOISY_COLUMNS, "mean", "room", "clean")
Row = dict[str, str]


class WordScores:
    """One judge's rows: word accuracy for a small vocabulary, and otherwise word errors.

    `mean` pools the SNRs, and `gain` is its improvement on the first row. All the mixtures of one recording
    are resampled together.
    """

    def __init__(self, said: Transcripts, small_vocabulary: bool) -> None:
        self._said, self._small_vocabulary = said, small_vocabulary
        self._baseline: Counts | None = None

    def row(self, heard: Transcripts) -> Row:
        columns = defaultdict(dict)
        for key, (errors, words) in count_errors(self._said, heard).items():
            # Capped, so that one runaway transcript cannot decide a comparison.
            counts = (errors if self._small_vocabulary else min(errors, words)), words
            columns[column_of(key)][key] = counts
            if column_of(key) in NOISY_COLUMNS:
                columns["mean"][key] = counts
        row = {name: f"{self._score(columns[name]).value:.2f}" for name in COLUMNS if name in columns}
        if noisy := columns.get("mean"):
            row["mean"] = cell(self._score(noisy))
            row["gain"] = cell(gain(noisy, self._baseline, recording_of), "+") if self._baseline else ""
            self._baseline = self._baseline or noisy
        return row

    def _score(self, counts: Counts) -> Interval:
        found = accuracy(counts, recording_of)
        return (
            found
            if self._small_vocabulary
            else Interval(100 - found.value, 100 - found.high, 100 - found.low)
        )


def calibration_rows(plain: Path, enhanced: Output) -> Iterator[Row]:
    """Squared error over variance after CMN and deltas: the cepstra's mean, with their least and greatest."""
    clean = {
        recording_of(key): frames for key, frames in TableReader(f"ark:{plain}") if column_of(key) == "clean"
    }
    sums = defaultdict(Distances)
    tables = TableReader(f"ark:{enhanced.table}"), TableReader(f"ark:{enhanced.variances}")
    for (key, means), (_, variances) in zip(*tables, strict=True):
        sums[column_of(key)].add(*append_deltas(*apply_cmn(means - clean[recording_of(key)], variances)))
    for column in filter(sums.__contains__, COLUMNS):
        blocks = zip(
            ("statics", "deltas", "delta-deltas"), sums[column].calibration.reshape(3, -1), strict=True
        )
        yield {"speech": column} | {name: cell(Interval(x.mean(), x.min(), x.max())) for name, x in blocks}
