"""The paper's Table 1 and Figures 1 and 2, from a work directory of the recipe."""

import re
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus.aurora import NOISES_IN_SET
from gsplit_enhance.evaluation.tables import align, cell
from gsplit_enhance.evaluation.word_errors import Counts, accuracy, count_errors, gain
from gsplit_enhance.gaussian.scheme import eta_max, scheme_at
from gsplit_enhance.kaldi.data_dir import read_transcripts
from recipes.lib.reporting import save_figure, save_text

# Each decoding directory, and its column's heading.
SYSTEMS = {
    "plain": "no enhancement",
    "unsplit": "no split",
    "unsplit_uncertain": "no split + UD",
    "split": "split",
    "split_uncertain": "split + UD",
}
# Each row's name, and the pattern of its conditions.
ROWS = {
    "clean": "CLEAN",
    **{f"{snr} dB": f"SNR{snr}" for snr in (20, 15, 10, 5, 0, -5)},
    "mean 20-0": "SNR(20|15|10|5|0)",
}
# Leutnant, Krueger and Haeb-Umbach's Table 1, for the last four systems.
PUBLISHED = {
    "20 dB": (98.72, 98.64, 98.70, 98.66),
    "15 dB": (97.18, 97.31, 97.21, 97.30),
    "10 dB": (93.61, 94.03, 93.41, 93.72),
    "5 dB": (82.82, 84.12, 83.16, 84.66),
    "0 dB": (56.95, 58.92, 60.47, 62.73),
    "mean 20-0": (85.86, 86.60, 86.59, 87.41),
}
# The effects that the paper claims: a name, the system with it and the system without.
EFFECTS = (
    ("splitting", "split", "unsplit"),
    ("UD, no split", "unsplit_uncertain", "unsplit"),
    ("UD, split", "split_uncertain", "split"),
)


@kaldi_command("report")
@click.option("--title", default="", help="What the corpus is.")
@click.argument("what", type=click.Choice(["table", "figure1", "figure2"]))
@click.argument("work", type=click.Path(exists=True, path_type=Path))
def main(title: str, what: str, work: Path) -> None:
    """Write WORK/results/table1.txt, figure1.png, or figure2.png and figure2.txt."""
    results = work / "results"
    results.mkdir(exist_ok=True)
    if what == "table":
        save_text(results / "table1.txt", table(work, title))
    elif what == "figure1":
        save_figure(results / "figure1.png", beta_figure())
    else:
        figure, lines = sweep_figure(work / "exp/sweep", title)
        save_figure(results / "figure2.png", figure)
        save_text(results / "figure2.txt", lines)


def table(work: Path, title: str) -> Iterable[str]:
    references = read_transcripts(work / "data/test/text")
    counts = {s: count_errors(references, read_transcripts(work / f"exp/decode_{s}/hyp")) for s in SYSTEMS}
    yield f"Measured on {title}"
    yield "Word accuracy in %, with 95% intervals. UD is uncertainty decoding."
    for test_set in filter({key[0] for key in references}.__contains__, NOISES_IN_SET):
        measured = [["", *SYSTEMS.values(), *(["published for Aurora 2*"] if test_set == "A" else [])]]
        gains = [["", *(name for name, _, _ in EFFECTS)]]
        for row, pattern in ROWS.items():
            chosen = {system: _select(counts[system], f"{test_set}._{pattern}-") for system in SYSTEMS}
            published = PUBLISHED.get(row, ()) if test_set == "A" else ()
            cells = [cell(accuracy(chosen[system])) for system in SYSTEMS]
            measured.append([row, *cells, " ".join(f"{figure:.2f}" for figure in published)])
            gains.append([row, *(cell(gain(chosen[new], chosen[old]), "+") for _, new, old in EFFECTS)])
        yield from ["", f"Set {test_set}", *align(measured)]
        if test_set == "A":
            yield "* The paper's figures, not measured here, in the order of the four columns before them."
        yield from ["", f"Set {test_set}: gain in points, on the same utterances", *align(gains)]


def beta_figure() -> Figure:
    figure = Figure(figsize=(5.6, 3.8), layout="constrained")
    axes = figure.subplots()
    for splits in (1, 2, 3):
        for gamma, style, name in ((1.0, "-", "1"), (None, "--", "γ_opt")):
            eta = np.linspace(0, 4 if gamma else eta_max(splits), 400)
            beta = scheme_at(splits, 1, eta, gamma).beta
            axes.plot(eta, beta, style, color=f"C{splits - 1}", label=f"K = {splits}, γ = {name}")
    axes.set(xlabel="η", ylabel="β", xlim=(0, 4), ylim=(0, 1.02), title="Covariance reduction, L = 1")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return figure


def sweep_figure(sweep: Path, title: str) -> tuple[Figure, list[str]]:
    """Accuracy against η/η_max. `sweep/points` lists L, K and the ratio of each run; the first is unsplit."""
    references = read_transcripts(sweep / "data/text")
    points = [tuple(line.split()) for line in (sweep / "points").read_text().splitlines()]
    counts = {p: count_errors(references, read_transcripts(sweep / "_".join(p) / "hyp")) for p in points}
    baseline = counts[points.pop(0)]
    start = accuracy(baseline).value
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    axes = figure.subplots()
    rows = [["L", "K", "ratio", "accuracy", "gain"], ["", "0", "0", cell(accuracy(baseline)), ""]]
    for setting in dict.fromkeys(point[:2] for point in points):
        gains = {point: gain(counts[point], baseline) for point in points if point[:2] == setting}
        rows += [[*point, cell(accuracy(counts[point])), cell(gains[point], "+")] for point in gains]
        ratios = [0, *(float(point[2]) for point in gains)]
        value, low, high = start + np.array([(0, 0, 0), *gains.values()]).T
        axes.plot(ratios, value, "o-", markersize=3, label="L = {}, K = {}".format(*setting))
        axes.fill_between(ratios, low, high, alpha=0.12)
    axes.set(xlabel="η / η_max", ylabel="word accuracy at 0 dB, %", xlim=(0, 1.02))
    axes.set_title(
        f"{title}\nBands: 95% intervals of the gain over no split", size=9, parse_math=False, wrap=True
    )
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return figure, [f"Measured on {title}, at 0 dB, with 95% intervals", *align(rows)]


def _select(counts: Counts, pattern: str) -> Counts:
    return {key: count for key, count in counts.items() if re.match(pattern, key)}


if __name__ == "__main__":
    main()
