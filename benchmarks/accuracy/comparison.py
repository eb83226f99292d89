"""Pairing judges with front ends. A pair that cannot work, such as Whisper with features, has no row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.accuracy.corpus import Corpus, read_transcripts
from benchmarks.accuracy.front_ends import Output, Plain, front_end, mfcc
from benchmarks.accuracy.judges import (
    KaldiJudge,
    Transcripts,
    WhisperJudge,
    mfcc_config,
    read_judge,
    small_judge,
)
from benchmarks.accuracy.tables import Row, WordScores, calibration_rows
from benchmarks.accuracy.variants import variant_features

Hearings = Iterator[tuple[str, Output, Transcripts]]


@dataclass
class Comparison:
    """The fields are the command's options."""

    corpus: Corpus
    front_ends: Sequence[str]
    judges: Sequence[str]
    rules: Sequence[str]
    trained_judges: Path | None
    tdnn_epochs: float
    own_judge: bool
    mfcc_options: Sequence[str]
    variants: Sequence[str]

    def __post_init__(self) -> None:
        self._front_ends = {text: front_end(self.corpus, text) for text in self.front_ends}
        self._audio = self.corpus.data / "wav.scp"
        if self.corpus.has_small_vocabulary:
            self.judges = [name for name in self.judges if name == "gmm"]
        elif self.own_judge:
            raise click.UsageError("--own-judge is for digits and an4")

    def word_scores(self) -> Iterator[Row]:
        for name in self.judges:
            said = read_transcripts(self.corpus.data)
            if name == "whisper":
                whisper = WhisperJudge(self.corpus.work)
                said, hearings = whisper.normalised(said), self._by_whisper(whisper)
            else:
                hearings = self._by_kaldi(name)
            scores = WordScores(said, self.corpus.has_small_vocabulary)
            for label, output, heard in hearings:
                yield {
                    "judge": name,
                    "front end": label,
                    **scores.row(heard),
                    "CPU s": f"{output.seconds:.1f}",
                }

    def calibration(self) -> Iterator[Row]:
        for name in self.judges:
            if name != "whisper":
                config = mfcc_config(self.corpus, name, self.mfcc_options)
                plain = mfcc(self.corpus.work, self._audio, config).table
                for label, subject in self._front_ends.items():
                    if (features := subject.features(self._audio, config)).variances:
                        for row in calibration_rows(plain, features):
                            yield {"features of": name, "front end": label, **row}

    def _by_whisper(self, whisper: WhisperJudge) -> Hearings:
        for label, subject in self._front_ends.items():
            if audio := subject.audio(self._audio):
                yield label, audio, whisper.hear(audio)

    def _by_kaldi(self, name: str) -> Hearings:
        config = mfcc_config(self.corpus, name, self.mfcc_options)
        for label, subject in self._front_ends.items():
            judge = self._judge(name, subject, config)
            for variant in self.variants:
                features = variant_features(subject, variant, self._audio, config)
                yield f"{label}, {variant}", features, judge.hear(features)
            if not self.variants:
                features = subject.features(self._audio, config)
                yield label, features, judge.hear(features)
                for rule in self.rules if features.variances and name == "gmm" else ():
                    yield f"{label}, variances by {rule}", features, judge.hear(features, rule)

    def _judge(self, name: str, subject: Plain, config: Path) -> KaldiJudge:
        if not self.corpus.has_small_vocabulary:
            return read_judge(self.corpus, name, self.trained_judges, self.tdnn_epochs)
        clean = self.corpus.train / "wav.scp"
        features = (
            subject.features(clean, config) if self.own_judge else mfcc(self.corpus.work, clean, config)
        )
        return small_judge(self.corpus, features.table)
