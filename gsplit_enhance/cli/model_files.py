"""Models and their statistics, by the names that commands are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from gsplit_enhance import builtin
from gsplit_enhance.enhance.model import Model, as_cepstral
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.streams import decode_input, refusing_to_read
from gsplit_enhance.model.files import AnyModel, decode_model
from gsplit_enhance.spectral.model import SpectralModel


def read_model(name: str) -> AnyModel:
    """From a file, `-`, `command |` or a name such as `builtin:8k`."""
    return decode_input(builtin.resolve(name, ".mdl"), decode_model)


def read_cepstral_model(name: str) -> Model:
    """For the commands that take features, which refuse a model of any other kind."""
    model = read_model(name)
    with concerning(name):
        return as_cepstral(model)


def read_spectral_model(name: str) -> SpectralModel:
    """For the commands that take audio."""
    model = read_model(name)
    if not isinstance(model, SpectralModel):
        raise InputError(
            f"{name} enhances features, so give it to enhance-features; "
            "audio needs builtin:general or a model from train-enhancer"
        )
    return model


@contextmanager
def open_model_output(name: str) -> Iterator[IO[bytes]]:
    """Open it before the work begins, so that a bad destination, or one that is an input, fails at once."""
    with open_output(name) as stream, refusing_to_read([name]):
        yield stream
