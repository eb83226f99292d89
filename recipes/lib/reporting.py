"""Saving the recipes' reports."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from gsplit_enhance.kaldi.output import open_output


def save_text(path: Path, lines: Iterable[str]) -> None:
    with open_output(path) as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def save_figure(path: Path, figure: Figure) -> None:
    with open_output(path) as stream:
        figure.savefig(stream, format="png", dpi=110)
