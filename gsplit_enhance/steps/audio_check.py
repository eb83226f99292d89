"""Learn whether a front end made a data directory's features, by making a sample of them again."""

import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.data_dir import WARP_TABLES, DataDir
from gsplit_enhance.kaldi.specifiers import MAX_ROWS_PAST_END, split_offset
from gsplit_enhance.kaldi.tables import TableReader

# One command wrote each archive, so a few utterances speak for all of it.
_UTTERANCES_PER_ARCHIVE = 3
_MAX_ARCHIVES = 40
_MAX_FRAMES = 200_000
_LEAST_FRAMES = 10

# In units of each column's deviation. Compression takes up to a fifth of the first.
_FRAME_TOLERANCE = 0.01
_MEAN_TOLERANCE = 0.3
_LEAST_DEVIATION = 0.5

_FEATURES_SH = str(Path(__file__).with_name("features.sh"))
_COMPUTE_PART = ("bash", "-c", '. "$0" && compute_part_features "$@"', _FEATURES_SH)


class Extractor(NamedTuple):
    """A command line that makes features. `level_column` may differ by a constant, as with another volume."""

    command: Sequence[str]
    uses_warps: bool = True
    level_column: int | None = None


class NoAudio(InputError):
    """None of the sample's audio can be read, so nothing can be learnt."""


class FeatureSample:
    """Some of a directory's stored features, from all over it."""

    def __init__(self, data: DataDir) -> None:
        self._data = data
        self._stored: dict[str, np.ndarray] = {}
        self._remade = cache(self._remake)
        reader, frames = TableReader("scp:feats.scp"), 0
        for key in _spread_over_archives(data.tables["feats.scp"]):
            matrix = reader.load(data.tables["feats.scp"][key])
            if isinstance(matrix, np.ndarray) and len(matrix) >= _LEAST_FRAMES and np.isfinite(matrix).all():
                self._stored[key] = matrix
                if (frames := frames + len(matrix)) > _MAX_FRAMES:
                    break
        reader.close()

    def difference(self, extractors: Sequence[Extractor]) -> str | None:
        """How the first extractor fails on an utterance that none of them reproduces, if there is one."""
        readable = self._remade((*extractors[0].command, "--dither=0"), extractors[0].uses_warps)
        for key in readable:
            if all(self._difference(key, extractor) for extractor in extractors):
                return f"key {key}: {self._difference(key, extractors[0])}"
        return None

    def _difference(self, key: str, extractor: Extractor) -> str | None:
        stored = self._stored[key]
        plain = self._remade((*extractor.command, "--dither=0"), extractor.uses_warps).get(key, stored[:0])
        if stored.shape[1] != plain.shape[1]:
            return f"it has dimension {stored.shape[1]}, not {plain.shape[1]}"
        if abs(len(stored) - len(plain)) > MAX_ROWS_PAST_END or not len(plain):
            return f"it has {len(stored)} frames, not {len(plain)}"
        # Rows cut from a longer matrix lie up to half a frame from those of the segment's audio.
        is_cut = self._data.tables["feats.scp"][key].endswith("]")

        def distances(other: np.ndarray) -> np.ndarray:
            errors = other[: len(plain)] - plain[: len(other)]
            if extractor.level_column is not None:
                errors[:, extractor.level_column] -= np.median(errors[:, extractor.level_column])
            # The lowest quarter belongs to loud frames, where dither hides least.
            sizes = np.abs(errors.mean(axis=0)) if is_cut else np.quantile(np.abs(errors), 0.25, axis=0)
            return sizes / np.maximum(stored.std(axis=0), _LEAST_DEVIATION)

        excess = _typical(distances(stored)) - (_MEAN_TOLERANCE if is_cut else _FRAME_TOLERANCE)
        if excess <= 0:
            return None
        for dither in (("--dither=1",), ()):  # Kaldi's default also covers the dither that SoX adds
            dithered = self._remade((*extractor.command, *dither), extractor.uses_warps).get(key, plain)
            if excess <= 2 * _typical(distances(dithered)):
                return None
        return "its values differ"

    def _remake(self, command: tuple[str, ...], uses_warps: bool) -> dict[str, np.ndarray]:
        if not self._stored:
            raise NoAudio("the features that were tried are unreadable or too short")
        sample = self._data.subset(self._stored)
        for name in () if uses_warps else WARP_TABLES:
            sample.tables.pop(name, None)
        with TemporaryDirectory() as folder:
            sample.write(Path(folder))
            done = subprocess.run(
                [*_COMPUTE_PART, folder, ",p", f"ark:{folder}/ark", *command, "--print-args=false"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode == 0:
                return dict(TableReader(f"ark:{folder}/ark"))
        faults = [
            line.partition(") ")[2] for line in done.stderr.splitlines() if line.startswith(("WARN", "ERROR"))
        ]
        cause = (faults[0] if faults else done.stderr.strip()).replace(f"{folder}/", "")
        raise NoAudio(cause) if done.returncode == 1 else InputError(cause)


def _typical(distances: np.ndarray) -> float:
    """One wrong column, such as the energy, still shows."""
    return float(np.sqrt(np.mean(distances**2)))


def _spread_over_archives(locations: dict[str, str]) -> Iterator[str]:
    archives = defaultdict(list)
    for key, location in locations.items():
        archives[split_offset(location.partition("[")[0])[0]].append(key)
    samples = [
        _evenly(keys, _UTTERANCES_PER_ARCHIVE) for keys in _evenly(list(archives.values()), _MAX_ARCHIVES)
    ]
    for turn in range(_UTTERANCES_PER_ARCHIVE):
        yield from (keys[turn] for keys in samples if turn < len(keys))


def _evenly[T](items: list[T], count: int) -> list[T]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items)), dtype=int)]
