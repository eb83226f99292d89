"""A corpus that is being scored."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from benchmarks.accuracy.downloads import recordings
from benchmarks.accuracy.mixtures import RATES, build_corpus
from benchmarks.accuracy.work import cached, once, write_lines
from gsplit_enhance.kaldi.text import read_text_table


def condition_of(key: str) -> str:
    return key.partition("-")[0]


def recording_of(key: str) -> str:
    return key.partition("-")[2]


def column_of(key: str) -> str:
    """Such as "5 dB", "room" or "clean"."""
    name, _, snr = condition_of(key).partition("_")
    return f"{snr} dB" if snr else name


def read_transcripts(folder: Path) -> dict[str, list[str]]:
    return {key: line.split() for key, line in read_text_table(str(folder / "text")).items()}


@dataclass(frozen=True)
class Corpus:
    """`data` is the data directory to score, and `work` keeps whatever is made."""

    folder: Path
    data: Path
    work: Path

    @classmethod
    def open(cls, name: str, part: str, work: Path) -> Corpus:
        """One of RATES, which is built on first use, or a folder in the same layout."""
        folder = Path(name).resolve()
        if name in RATES:
            folder = once(work / "corpora" / name, partial(build_corpus, name, partial(recordings, work)))
        if not (folder / part / "wav.scp").exists():
            raise click.ClickException(
                f"{name} is not one of {', '.join(RATES)}, nor a folder with {part}/wav.scp"
            )
        return cls(folder, folder / part, work)

    @property
    def has_small_vocabulary(self) -> bool:
        return (self.folder / "lexicon.txt").exists()

    @property
    def train(self) -> Path:
        if not (self.folder / "train").exists():
            raise click.ClickException(f"{self.folder} has no `train` from which to train a model or a judge")
        return self.folder / "train"

    def sample(self, every: int) -> Corpus:
        """All the clean speech, and every n-th utterance of each other condition, staggered by noise."""

        def make(out: Path) -> None:
            keys, counts, chosen = read_transcripts(self.data), Counter(), []
            noises = sorted({condition_of(key).partition("_")[0] for key in keys})
            for key in keys:
                condition = condition_of(key)
                turn = counts[condition] + noises.index(condition.partition("_")[0])
                if condition == "clean" or turn % every == 0:
                    chosen.append(key)
                counts[condition] += 1
            for path in tables:
                table = read_text_table(str(path))
                write_lines(out / path.name, (f"{key} {table[key]}" for key in chosen))

        tables = self.data / "text", self.data / "wav.scp"
        return replace(self, data=cached(self.work, "sample", make, *tables, every))
