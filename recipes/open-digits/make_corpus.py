"""Build a corpus in Aurora 2's layout and format from isolated digits and four noises."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase

import click
import numpy as np
from scipy.signal import butter, sosfilt

from gsplit_enhance.cli.add_noise import read_mono
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus import aurora
from gsplit_enhance.corpus.mixing import add_noise, resample, to_16_bits
from gsplit_enhance.corpus.strings import join_words
from gsplit_enhance.errors import InputError

logger = logging.getLogger("gsplit_enhance")

RATE = aurora.SAMPLE_RATE
AUDIO_SUFFIXES = (".wav", ".flac")
PREFERRED_NOISES = ("train", "cafe", "street", "rain")
FIRST_TRAINING_TAKE = 10
LONGEST_STRING = 7
# Aurora 2 passes speech and noise through a telephone channel before mixing them.
TELEPHONE_BAND = butter(4, [300, 3400], "bandpass", fs=RATE, output="sos")

# Each speaker's recordings, as (digit, file).
Pool = dict[str, list[tuple[int, Path]]]
Folder = click.Path(exists=True, file_okay=False, path_type=Path)


@kaldi_command("make_corpus")
@click.argument("speech", type=Folder)
@click.argument("noise", type=Folder)
@click.argument("out", type=click.Path(path_type=Path))
def main(speech: Path, noise: Path, out: Path) -> None:
    """Write OUT/TRAIN and OUT/TESTA. Every condition of TESTA holds the same strings."""
    train, test = find_digits(speech)
    noises = [sosfilt(TELEPHONE_BAND, load(path)) for path in choose_noises(noise)]
    # The first letter of a speaker's code stands for the sex. FSDD's speakers are all men.
    codes = (f"M{a}{b}" for a in ascii_uppercase for b in ascii_uppercase)
    speakers = dict(zip(sorted(train | test), codes, strict=False))
    if len(speakers) < len(train | test):
        raise InputError(f"{speech} has more than the limit of {len(speakers)} speakers")
    rng = np.random.default_rng(0)
    for name, samples in digit_strings(train, speakers, rng):
        aurora.write_samples(out / "TRAIN/CLEAN" / name, to_16_bits(samples)[0])
    turned_down = 0
    for name, clean in digit_strings(test, speakers, rng):
        for number, recording in enumerate(noises, 1):
            for snr in (None, *aurora.SNRS):
                mixture, gain = to_16_bits(
                    clean if snr is None else add_noise(clean, recording, snr, RATE, rng)
                )
                aurora.write_samples(out / "TESTA" / aurora.folder_name(number, snr) / name, mixture)
                turned_down += gain < 0
    if turned_down:
        logger.warning("Turned %d mixtures down so that they do not clip.", turned_down)


def audio_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)


def find_digits(folder: Path) -> tuple[Pool, Pool]:
    """The training and the test recordings."""
    train: Pool = defaultdict(list)
    test: Pool = defaultdict(list)
    seen = set()
    for path in audio_files(folder / "recordings" if (folder / "recordings").is_dir() else folder):
        match = re.fullmatch(r"([0-9])_(.+)_([0-9]+)", path.stem)
        if not match:
            raise InputError(f"{path}: expected a name of the form DIGIT_SPEAKER_TAKE, such as 7_ann_12.wav")
        if path.stem in seen:
            raise InputError(f"{path} is there in two formats; keep one")
        seen.add(path.stem)
        (train if int(match[3]) >= FIRST_TRAINING_TAKE else test)[match[2]].append((int(match[1]), path))
    if not (train and test):
        raise InputError(
            f"{folder} needs WAV or FLAC files named DIGIT_SPEAKER_TAKE: takes below {FIRST_TRAINING_TAKE} "
            "to test on, and later ones to train on"
        )
    return train, test


def choose_noises(folder: Path) -> list[Path]:
    """The recipe's own four if they are all there, or else the first four by name."""
    paths = {path.stem: path for path in audio_files(folder)}
    names = PREFERRED_NOISES if paths.keys() >= set(PREFERRED_NOISES) else tuple(paths)[:4]
    if len(names) < 4:
        raise InputError(f"{folder} needs four WAV or FLAC noise recordings, and has {len(names)}")
    logger.info("Noises 1 to 4: %s", ", ".join(names))
    return [paths[name] for name in names]


def load(path: Path) -> np.ndarray:
    return resample(*read_mono(str(path.absolute())), RATE)


def digit_strings(
    pool: Pool, codes: dict[str, str], rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Deal each speaker's recordings into strings of 1 to 7 digits. Yields file names and samples."""
    symbols = list(aurora.WORDS)
    takes: Counter[str] = Counter()
    for speaker, recordings in sorted(pool.items()):
        order = list(rng.permutation(len(recordings)))
        while order:
            length = rng.integers(1, LONGEST_STRING + 1)
            chosen, order = [recordings[index] for index in order[:length]], order[length:]
            stem = f"{codes[speaker]}_{''.join(symbols[digit] for digit, _ in chosen)}"
            takes[stem] += 1
            if takes[stem] <= len(aurora.TAKES):  # a name has no room for more repeats
                samples = join_words([load(path) for _, path in chosen], RATE, rng)
                yield f"{stem}{aurora.TAKES[takes[stem] - 1]}.08", sosfilt(TELEPHONE_BAND, samples)


if __name__ == "__main__":
    main()
