"""Tables and figures for the recipes' reports."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from gsplit_enhance.corpus.scoring import Interval
from gsplit_enhance.kaldi.output import open_output


def cell(interval: Interval, sign: str = "") -> str:
    return f"{interval.value:{sign}.2f} [{interval.low:.1f}, {interval.high:.1f}]"


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in rows]


def save_text(path: Path, lines: Iterable[str]) -> None:
    with open_output(path) as stream:
        stream.write("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def save_figure(path: Path, figure: Figure) -> None:
    with open_output(path) as stream:
        figure.savefig(stream, format="png", dpi=110)
