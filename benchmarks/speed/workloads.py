"""The inputs of the benchmark, made from a corpus when a row first asks for them."""

import re
import shlex
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.kaldi.matrices import encode_matrix
from gsplit_enhance.kaldi.tables import TableReader, TableWriter
from gsplit_enhance.kaldi.text import read_text_table

ONE, TENTH, WHOLE, TEN_TIMES = "1 utterance", "tenth", "test set", "10×"
TEN_MINUTES, ONE_HOUR, HUNDRED_HOURS = "10 minutes in one", "1 hour in one", "100 hours"
FRAMES = {TEN_MINUTES: 60_000, ONE_HOUR: 360_000, HUNDRED_HOURS: 36_000_000}
STANDARD, HIRES = "13×23", "40×40"
HIRES_OPTIONS = "--num-ceps=40\n--num-mel-bins=40\n"


class Unavailable(Exception):
    """A row needs something that this run was not given."""


class Workload:
    """The files for one size and one front end. In a row's command, `{name}` stands for `self.name()`.

    The current directory is the benchmark's scratch directory.
    """

    def __init__(self, corpus: Path, acoustic_model: Path | None, size: str, shape: str) -> None:
        self._corpus, self._acoustic_model, self._size, self._shape = corpus, acoustic_model, size, shape

    def __getitem__(self, name: str) -> str:
        return shlex.quote(str(getattr(self, name)()))

    def config(self) -> str:
        name = f"{self._shape}.conf"
        extra = HIRES_OPTIONS if self._shape == HIRES else ""
        Path(name).write_text((self._corpus / "mfcc.conf").read_text() + "\n" + extra)
        return name

    def wav(self) -> str:
        return self._sized(str(self._corpus / "test" / "wav.scp"))

    def feats(self) -> str:
        return self._sized(self._static("test"))

    def compressed(self) -> str:
        """The features as Kaldi's recipes store them."""
        copy = f"copy-feats --compress=true scp:{self._static('test')}"
        return self._sized(_written_by(copy, f"compressed-{self._shape}"))

    def train(self) -> str:
        return self._sized(self._static("train"))

    def vars(self) -> str:
        return self._sized(_variances(self._static("test")))

    def deltas(self) -> str:
        return self._sized(self._dynamic())

    def delta_vars(self) -> str:
        return self._sized(_variances(self._dynamic()))

    def acoustic_model(self) -> Path:
        if self._acoustic_model is None:
            raise Unavailable("needs --acoustic-model")
        return self._acoustic_model

    def alignments(self) -> str:
        return self._sized(_alignments(self._dynamic(), self["acoustic_model"]))

    def lda(self) -> str:
        """A random 40-row transform of 9 spliced frames."""
        columns = 9 * read_mfcc_config(self.config()).num_ceps
        with Path(f"{self._shape}.mat").open("wb") as file:
            encode_matrix(file, np.random.default_rng(0).standard_normal((40, columns), np.float32))
        return file.name

    def first_key(self) -> str:
        return next(iter(read_text_table(self.wav().removeprefix("scp:"))))

    def noise(self) -> str:
        return list(read_text_table(str(self._corpus / "test" / "wav.scp")).values())[-1]

    def data_dir(self) -> Path:
        folder = Path(f"data {self._size} {self._shape}")
        (folder / "conf").mkdir(parents=True, exist_ok=True)
        (folder / "conf" / "mfcc.conf").write_text(Path(self.config()).read_text())
        features = Path(self.feats().removeprefix("scp:"))
        (folder / "feats.scp").write_text(features.read_text())
        for name in ("utt2spk", "spk2utt"):
            (folder / name).write_text("".join(f"{key} {key}\n" for key in read_text_table(str(features))))
        return folder

    def _static(self, part: str) -> str:
        audio = shlex.quote(f"scp:{self._corpus / part / 'wav.scp'}")
        return _written_by(f"compute-mfcc-feats --config={self.config()} {audio}", f"{part}-{self._shape}")

    def _dynamic(self) -> str:
        static = f"scp:{self._static('test')}"
        normalised = f"compute-cmvn-stats {static} ark:- | apply-cmvn ark:- {static} ark:-"
        return _written_by(f"{normalised} | add-deltas ark:-", f"deltas-{self._shape}")

    def _sized(self, script: str) -> str:
        """A part of an scp file, copies of it under new keys, or its matrices end to end."""
        name = f"{self._size} {Path(script).name}"
        if self._size in (TEN_MINUTES, ONE_HOUR):
            return _end_to_end(script, FRAMES[self._size], f"ark:{name}.ark")
        copies = 10 if self._size == TEN_TIMES else 1
        if self._size == HUNDRED_HOURS:
            copies = -(-FRAMES[HUNDRED_HOURS] // len(_all_frames(script)))
        entries = sorted(read_text_table(script).items())
        entries = {ONE: entries[:1], TENTH: entries[::10]}.get(self._size, entries)
        prefixes = [f"{copy}-" for copy in range(copies)] if copies > 1 else [""]
        Path(name).write_text(
            "".join(f"{start}{key} {place}\n" for start in prefixes for key, place in entries)
        )
        return f"scp:{name}"


def _all_frames(script: str) -> np.ndarray:
    return np.concatenate([matrix for _, matrix in TableReader(f"scp:{script}")])


def _end_to_end(script: str, count: int, specifier: str) -> str:
    """One recording of `count` frames."""
    frames = _all_frames(script)
    with TableWriter(specifier) as writer:
        writer.write("long", np.resize(frames, (count, frames.shape[1])))
    return specifier


def _shell(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


@cache
def _written_by(command: str, stem: str) -> str:
    archive = shlex.quote(str(Path(f"{stem}.ark").resolve()))
    _shell(f"{command} ark,scp:{archive},{stem}.scp")
    return f"{stem}.scp"


@cache
def _variances(script: str) -> str:
    """Random variances of up to a fifth of the features' own."""
    rng = np.random.default_rng(0)
    with TableWriter(f"ark,scp:{Path(f'vars-{script}.ark').resolve()},vars-{script}") as writer:
        for key, feats in TableReader(f"scp:{script}"):
            writer.write(key, feats.var(axis=0) * rng.uniform(0.01, 0.2, feats.shape))
    return f"vars-{script}"


@cache
def _alignments(script: str, model: str) -> str:
    """Random states that last four frames: accumulating costs the same whichever they are."""
    transitions = int(re.findall(r"transition-ids (\d+)", _shell(f"gmm-info {model}"))[0])
    rng = np.random.default_rng(0)
    with TableWriter("ark:alignments.txt") as writer:
        for key, feats in TableReader(f"scp:{script}"):
            states = rng.integers(1, transitions + 1, len(feats)).repeat(4)[: len(feats)]
            writer.write(key, " ".join(map(str, states)))
    return _written_by("copy-int-vector ark:alignments.txt", "alignments")
