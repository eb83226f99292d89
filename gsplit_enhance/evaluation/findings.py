"""What an evaluation found, ready to print or to put on a page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from matplotlib.figure import Figure

from gsplit_enhance.evaluation.subjects import Utterance


class Example(NamedTuple):
    """`transcripts` holds the reference, and then what was recognised before and after."""

    label: str
    noisy: Utterance
    note: str
    transcripts: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Findings:
    """`table` begins with its heading. `strength` is the one at which the examples are shown."""

    title: str
    table: Sequence[Sequence[str]]
    verdict: str
    chart: Figure
    examples: Sequence[Example]
    strength: float = 1.0


def best_typical_and_worst(scores: Mapping[str, float]) -> dict[str, str]:
    """A label for each of up to three keys. Higher scores are better."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    labels = {ranked[0]: "Best", ranked[len(ranked) // 2]: "Typical", ranked[-1]: "Worst"}
    return labels if len(ranked) > 1 else {ranked[0]: "The recording"}


def new_chart() -> Figure:
    return Figure(figsize=(7, 3.2), layout="constrained")
