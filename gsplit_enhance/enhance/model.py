"""Everything that cepstral enhancement needs, as one record."""

import os
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gsplit_enhance.enhance.settings import Settings
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.prior.regimes import Regimes
from gsplit_enhance.tracker.network import Network


@dataclass(frozen=True, eq=False)
class Model:
    """A trained prior, with the front end that it is for and the settings of its preset.

    Attributes:
        tracker: guides the filter, whose regimes are then static. Without one they are dynamic.
        pause: (2, D) mean and variances of the quietest training frames, in orthonormal cepstra.
    """

    kind: ClassVar[str] = "cepstral"
    front_end: MfccOptions
    preset: str
    settings: Settings
    regimes: Regimes
    tracker: Network | None
    pause: np.ndarray

    def __post_init__(self) -> None:
        if self.regimes.is_dynamic == (self.tracker is not None):
            raise InputError("static regimes need a tracker, and dynamic ones take none")


def as_cepstral(model: object) -> Model:
    """`model` itself, if it enhances cepstra. Otherwise the `InputError` says what to do instead."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str | os.PathLike):
        raise InputError(f"expected a model, not its name; pass load_model({os.fspath(model)!r})")
    if isinstance(kind := getattr(model, "kind", None), str):
        raise InputError(
            f"a {kind} model works on audio, not on features; give it to compute-mfcc --enhance, "
            "or use builtin:8k, builtin:16k, builtin:hires or a model from train-slds"
        )
    raise InputError(f"expected a model from load_model or train_model, not {type(model).__name__}")
