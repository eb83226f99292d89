"""Aurora 2's folders, file names and headerless audio.

SPEECHDATA/TRAIN/CLEAN/FAK_3Z82A.08 is speaker FAK saying "three zero eight two", take A.
SPEECHDATA/TESTA has a folder CLEAN<n> and folders N<n>_SNR<dB> for each of its noises.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError

SAMPLE_RATE = 8000
SNRS = (20, 15, 10, 5, 0, -5)
NOISES_IN_SET = {"A": 4, "B": 4, "C": 2}
WORDS = dict(zip("Z123456789O", "zero one two three four five six seven eight nine oh".split(), strict=True))  # noqa: SIM905
TAKES = "ABCDEFGHIJKLMN"  # any letter that cannot be read as a digit
MAX_FILE_BYTES = 10_000_000  # ten minutes; the corpus's files last seconds

# Read in the wrong byte order, audio is full-scale noise. Even at −5 dB SNR that is far above this ratio.
DECISIVE_LOUDNESS_RATIO = 1.5

_FILE_NAME = re.compile(rf"([A-Z]{{3}})_([{''.join(WORDS)}]+)[{TAKES}]\.08")


class Recording(NamedTuple):
    """`name` is the file's stem in capitals."""

    name: str
    speaker: str
    words: list[str]
    path: Path


def folder_name(noise: int, snr: int | None) -> str:
    return f"CLEAN{noise}" if snr is None else f"N{noise}_SNR{snr}"


def condition_name(test_set: str, noise: int, snr: int | None) -> str:
    """The start of a test utterance's key, such as A1_SNR20."""
    return f"{test_set}{noise}_{'CLEAN' if snr is None else f'SNR{snr}'}"


def find_training_set(corpus: Path) -> list[Recording]:
    return _recordings(_child(_child(_speech_data(corpus), "TRAIN"), "CLEAN"))


def find_test_set(corpus: Path, test_set: str) -> dict[str, list[Recording]]:
    """The recordings by condition. Every SNR of a noise must hold the same names."""
    root = _child(_speech_data(corpus), f"TEST{test_set}")
    conditions = {}
    for noise in range(1, NOISES_IN_SET[test_set] + 1):
        folders = {snr: _child(root, folder_name(noise, snr)) for snr in (None, *SNRS)}
        found = {snr: _recordings(folder) for snr, folder in folders.items()}
        names = {recording.name for recordings in found.values() for recording in recordings}
        for snr, recordings in found.items():
            if missing := names - {recording.name for recording in recordings}:
                raise InputError(
                    f"{folders[snr]} lacks {min(missing)}.08, which another SNR of its noise has "
                    f"({len(missing)} missing in all); the copy is incomplete"
                )
            conditions[condition_name(test_set, noise, snr)] = recordings
    return conditions


def _children(folder: Path, name: str) -> list[Path]:
    return [path for path in folder.iterdir() if path.name.upper() == name and path.is_dir()]


def _child(folder: Path, name: str) -> Path:
    matches = _children(folder, name)
    if not matches:
        raise InputError(f"{folder} has no folder {name}, in either case")
    if len(matches) > 1:
        raise InputError(f"{folder} has both {matches[0].name} and {matches[1].name}; keep one")
    return matches[0]


def _speech_data(corpus: Path) -> Path:
    return corpus if _children(corpus, "TRAIN") else _child(corpus, "SPEECHDATA")


def _recordings(folder: Path) -> list[Recording]:
    found: dict[str, Recording] = {}
    for path in sorted(folder.glob("[!.]*.08")):  # macOS leaves a hidden ._ file beside each one
        match = _FILE_NAME.fullmatch(path.name.upper())
        if not match:
            raise InputError(
                f"{path}: cannot read a transcript from this name; expected one like FAK_3Z82A.08"
            )
        size = path.stat().st_size
        if size % 2 or not 0 < size <= MAX_FILE_BYTES:
            raise InputError(f"{path}: {size} bytes is not one utterance of 16-bit samples")
        name = path.stem.upper()
        if name in found:
            raise InputError(f"{path} and {found[name].path.name} differ only in case; keep one")
        found[name] = Recording(name, match[1], [WORDS[symbol] for symbol in match[2]], path)
    if not found:
        raise InputError(f"{folder} holds no *.08 files")
    return list(found.values())


def detect_byte_order(recordings: Sequence[Recording]) -> str:
    """The order, "big" or "little", of one folder's files. They must not contradict each other."""
    examples: dict[str, Path] = {}
    for recording in recordings:
        data = recording.path.read_bytes()
        if data.startswith((b"RIFF", b"NIST_1A", b"fLaC")):
            raise InputError(f"{recording.path} has a header; expected the corpus's headerless samples")
        big, little = (np.abs(np.frombuffer(data, kind).astype(np.float32)).mean() for kind in (">i2", "<i2"))
        if max(big, little) > DECISIVE_LOUDNESS_RATIO * min(big, little):
            examples.setdefault("big" if big < little else "little", recording.path)
    if len(examples) > 1:
        raise InputError(f"{examples['big']} is big-endian but {examples['little']} is little-endian")
    if not examples:
        raise InputError(f"{recordings[0].path.parent}: the files are not audio in either byte order")
    return next(iter(examples))


def read_samples(recordings: Sequence[Recording], byte_order: str) -> Iterator[np.ndarray]:
    for recording in recordings:
        yield np.fromfile(recording.path, ">i2" if byte_order == "big" else "<i2").astype(np.int16)


def write_samples(path: Path, samples: np.ndarray) -> None:
    """Write int16 samples as the corpus is sold, big-endian."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(samples.astype(">i2").tobytes())
