"""Options of the commands that carry variances along with features."""

from collections.abc import Callable
from typing import Any

import click

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.context import FRAME_CORRELATION

_variances = click.option("--variances", metavar="RSPEC", help="Variances of the input features.")
_write_variances = click.option("--write-variances", metavar="WSPEC", help="Where the output's variances go.")

correlation_option = click.option(
    "--frame-correlation",
    type=click.FloatRange(-1, 1),
    metavar="FLOAT",
    default=FRAME_CORRELATION,
    help="Correlation between the errors of adjacent frames.",
)


def variance_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return _variances(_write_variances(command))


def check_variance_options(variances: str | None, write_variances: str | None) -> None:
    if bool(variances) != bool(write_variances):
        raise InputError("give both --variances and --write-variances, or neither")
