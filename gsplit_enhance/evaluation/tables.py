"""Tables as plain text."""

from collections.abc import Sequence

from gsplit_enhance.evaluation.word_errors import Interval


def cell(interval: Interval, sign: str = "") -> str:
    return f"{interval.value:{sign}.2f} [{interval.low:.1f}, {interval.high:.1f}]"


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
    return ["  ".join(map(str.rjust, row, widths, strict=False)).rstrip() for row in rows]
