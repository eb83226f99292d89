"""Train builtin:8k or builtin:16k."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from gsplit_enhance.cli.command import kaldi_command  # first, so that NumPy keeps to one thread

# isort: split
import numpy as np

from gsplit_enhance import InputError, compute_mfcc, save_model, train_model
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.corpus.mixing import resample
from gsplit_enhance.corpus.strings import join_words
from gsplit_enhance.kaldi.audio import read_audio

FIRST_TRAINING_TAKE = 15
"""Earlier takes are kept for development and test."""
WORDS_PER_STRING = 4
GENERAL_WEIGHT = 0.5


def recordings(folder: Path) -> list[Path]:
    if paths := sorted(path for path in folder.rglob("*") if path.suffix in (".wav", ".flac", ".sph")):
        return paths
    raise InputError(f"{folder} holds no WAV, FLAC or SPHERE file")


def read_at(path: Path, rate: int) -> np.ndarray:
    recording = read_audio(str(path.absolute()))
    return resample(recording.channel(0)[:].astype(np.float64), recording.rate, rate)


def digit_strings(folder: Path, rate: int) -> Iterator[np.ndarray]:
    rng, by_speaker = np.random.default_rng(0), defaultdict(list)
    for path in recordings(folder):
        name = re.fullmatch(r"\d_(\w+)_(\d+)", path.stem)
        if name and int(name[2]) >= FIRST_TRAINING_TAKE:
            by_speaker[name[1]].append(read_at(path, rate))
    for words in by_speaker.values():
        for chosen in np.array_split(rng.permutation(len(words)), -(-len(words) // WORDS_PER_STRING)):
            yield join_words([words[index] for index in chosen], rate, rng)


@kaldi_command("builtin-priors")
@click.option("--an4", type=Path, required=True, help="Folder of AN4's training recordings.")
@click.option("--fsdd", type=Path, help="Folder of FSDD's recordings, which have no sound above 4 kHz.")
@click.argument("name", type=click.Choice(["8k", "16k"]))
@click.argument("model_out")
def main(an4: Path, fsdd: Path | None, name: str, model_out: str) -> None:
    """Train a built-in model, in about four minutes.

    \b
    The shipped ones come from:
      python recipes/builtin-priors/train.py --an4=an4/train 16k gsplit_enhance/builtin/16k.mdl
      python recipes/builtin-priors/train.py --an4=an4/train --fsdd=fsdd 8k gsplit_enhance/builtin/8k.mdl
    """
    front_end = read_mfcc_config(f"builtin:{name}")
    rate = int(front_end.sample_frequency)
    speech = [read_at(path, rate) for path in recordings(an4)] + list(
        digit_strings(fsdd, rate) if fsdd else []
    )
    features = (compute_mfcc(samples, front_end, str(index)) for index, samples in enumerate(speech))
    model = train_model(features, front_end)
    save_model(replace(model, settings=replace(model.settings, general_weight=GENERAL_WEIGHT)), model_out)


if __name__ == "__main__":
    main()
