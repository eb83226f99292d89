"""Training, loading and saving models from Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gsplit_enhance import builtin
from gsplit_enhance.enhance.model import Model
from gsplit_enhance.enhance.presets import DEFAULT_PRESET
from gsplit_enhance.enhance.training import Trainer
from gsplit_enhance.errors import concerning
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.model.files import AnyModel, decode_model, encode_model


def train_model(
    utterances: Iterable[np.ndarray],
    front_end: MfccOptions,
    preset: str = DEFAULT_PRESET,
    *,
    noise: Iterable[np.ndarray] = (),
    **options: Any,
) -> Model:
    """What `train-slds` does, on the (frames, dim) features of clean utterances.

    `noise` is audio at the front end's rate. The `options` are the command's others, such as `seed=1`.
    """
    trainer = Trainer(front_end, preset, **options)
    for samples in noise:
        trainer.add_noise(samples)
    for features in utterances:
        trainer.add(features)
    return trainer.train()


def load_model(name: str | os.PathLike[str]) -> AnyModel:
    """From a file, or a name such as `builtin:general`. Unlike a command's argument, it is never a pipe."""
    with Path(builtin.resolve(os.fspath(name), ".mdl")).open("rb") as stream, concerning(name):
        return decode_model(stream)


def save_model(model: AnyModel, path: str | os.PathLike[str]) -> None:
    """The file appears whole or not at all."""
    with open_output(Path(path).absolute()) as stream:
        encode_model(stream, model)
