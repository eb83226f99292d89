"""Train builtin:hires."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import click

from gsplit_enhance.cli.command import kaldi_command  # first, so that NumPy keeps to one thread

# isort: split
import numpy as np

from gsplit_enhance import compute_mfcc, save_model
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.presets import PRESETS
from gsplit_enhance.enhance.training import Trainer, training_cepstra
from gsplit_enhance.kaldi.audio import read_audio
from gsplit_enhance.tracker.recorded_noise import recorded_noises
from gsplit_enhance.tracker.training import train_tracker

EVERY = {"transcribed": 1, "readers": 1, "volunteers": 5}
"""Every so-many-th recording of each table is used."""
PIECE_FRAMES = 600
"""Longer recordings are cut, so that each second is about as likely to be drawn."""
REGIMES, EVERY_FOR_REGIMES = 32, 20
GENERAL_WEIGHT = 0.8


def recordings(table: Path, every: int = 1) -> Iterator[np.ndarray]:
    for line in islice((table / "wav.scp").read_text().splitlines(), 0, None, every):
        yield read_audio(line.split(maxsplit=1)[1]).channel(0)[:]


@kaldi_command("builtin-hires")
@click.option("--steps", type=click.IntRange(1), default=13000, help="Training steps of the tracker.")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("model_out")
def main(steps: int, data: Path, model_out: str) -> None:
    """Train builtin:hires on the general model's speech and noise in DATA, in about ten minutes.

    It is train-slds --noise, except that the tracker learns from more speech than that command keeps.

    \b
    The shipped one comes from:
      recipes/general-model/run.sh --work work --stop-stage 2
      python recipes/builtin-priors/train_hires.py work/data gsplit_enhance/builtin/hires.mdl
    """
    front_end, preset = read_mfcc_config("builtin:hires"), PRESETS["accurate"]
    coordinates, pieces = Coordinates(front_end), []
    trainer = Trainer(front_end, "accurate", num_regimes=REGIMES)
    for name, every in EVERY.items():
        for number, samples in enumerate(recordings(data / name, every)):
            features = compute_mfcc(samples, front_end, f"{name}-{number}")
            if number % EVERY_FOR_REGIMES == 0:
                trainer.add(features)
            cepstra, _ = training_cepstra(features, coordinates, levelled=True)
            if len(cepstra):
                pieces += np.array_split(cepstra, -(-len(cepstra) // PIECE_FRAMES))
    noises = [powers for noise in recordings(data / "noise") for powers in recorded_noises(noise, front_end)]
    size = preset.tracker_width, preset.tracker_dilations, steps
    tracker = train_tracker(coordinates.space, pieces, noises, *size, np.random.default_rng(0))
    model = trainer.train(tracker)
    save_model(replace(model, settings=replace(model.settings, general_weight=GENERAL_WEIGHT)), model_out)


if __name__ == "__main__":
    main()
