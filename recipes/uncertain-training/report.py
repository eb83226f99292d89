"""Word errors against the number of densities, from a work directory of the recipe."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from matplotlib.figure import Figure

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.evaluation.tables import align, cell
from gsplit_enhance.evaluation.word_errors import Counts, Interval, accuracy, count_errors, gain
from gsplit_enhance.kaldi.data_dir import read_transcripts
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from recipes.lib.reporting import save_figure, save_text


class Experiment(NamedTuple):
    work: Path
    sizes: list[str]
    scales: list[str]

    def errors(self, system: str, part: str) -> list[Counts]:
        """One result for each size."""
        references = read_transcripts(self.work / "data" / part / "text")
        folders = (self.work / "exp" / system / size / part for size in self.sizes)
        return [count_errors(references, read_transcripts(folder / "hyp")) for folder in folders]

    def dev_rates(self, system: str) -> list[float]:
        return [error_rate(counts).value for counts in self.errors(system, "dev")]

    def chosen_scale(self) -> str:
        """The scale with the fewest dev errors over all sizes."""
        return min(self.scales, key=lambda scale: sum(self.dev_rates(f"scale_{scale}")))

    def systems(self) -> dict[str, str]:
        """Each folder under exp that is scored on test, and its heading."""
        scale = self.chosen_scale()
        return {"baseline": "baseline", f"scale_{scale}": f"scale {scale}", "estimated": "estimated"}

    def densities(self) -> list[int]:
        models = (self.work / "exp/baseline" / size / "final.mdl" for size in self.sizes)
        return [len(read_gmm_model(str(model)).mixtures.weights) for model in models]

    def words(self, part: str) -> int:
        return sum(map(len, read_transcripts(self.work / "data" / part / "text").values()))


@kaldi_command("report")
@click.option("--sizes", required=True, help="As in run.sh.")
@click.option("--scales", required=True, help="As in run.sh.")
@click.argument("what", type=click.Choice(["choice", "results"]))
@click.argument("work", type=click.Path(exists=True, path_type=Path))
def main(sizes: str, scales: str, what: str, work: Path) -> None:
    """Print the scale that wins on dev, or write WORK/results/word_errors.txt and word_errors.png."""
    experiment = Experiment(work, sizes.split(), scales.split())
    if what == "choice":
        click.echo(experiment.chosen_scale())
        return
    (work / "results").mkdir(exist_ok=True)
    save_text(work / "results/word_errors.txt", table(experiment))
    save_figure(work / "results/word_errors.png", figure(experiment))


def error_rate(counts: Counts) -> Interval:
    value, low, high = accuracy(counts)
    return Interval(100 - value, 100 - high, 100 - low)


def table(experiment: Experiment) -> Iterable[str]:
    systems, densities = experiment.systems(), experiment.densities()

    def columns(figures: dict[str, list[str]]) -> list[str]:
        rows = zip(map(str, densities), *figures.values(), strict=True)
        return align([["densities", *figures], *rows])

    yield "Words: " + ", ".join(f"{part} {experiment.words(part)}" for part in ("train", "dev", "test"))
    yield "scale: a global uncertainty in training and decoding."
    yield "estimated: the baseline, decoded with a global uncertainty estimated on dev."
    yield from ["", "Word errors on dev, in %"]
    tried = ["baseline", *(f"scale_{scale}" for scale in experiment.scales), "estimated"]
    yield from columns({s.replace("_", " "): [f"{r:.2f}" for r in experiment.dev_rates(s)] for s in tried})

    test = {system: experiment.errors(system, "test") for system in systems}
    yield from ["", "Word errors on test, in %, with 95% intervals"]
    yield from columns({systems[s]: [cell(error_rate(counts)) for counts in test[s]] for s in systems})

    yield from ["", "Each system at its best size on dev; gain in points on the same test utterances"]
    best = {system: int(np.argmin(experiment.dev_rates(system))) for system in systems}
    rows = [["", "densities", "word errors", "gain over baseline"]]
    for system, index in best.items():
        counts = test[system][index]
        change = cell(gain(counts, test["baseline"][best["baseline"]]), "+") if system != "baseline" else ""
        rows.append([systems[system], str(densities[index]), cell(error_rate(counts)), change])
    yield from align(rows)


def figure(experiment: Experiment) -> Figure:
    picture = Figure(figsize=(5.6, 3.8), layout="constrained")
    axes = picture.subplots()
    densities = np.array(experiment.densities())
    for number, (system, heading) in enumerate(experiment.systems().items()):
        value, low, high = np.array([error_rate(counts) for counts in experiment.errors(system, "test")]).T
        apart = densities + (number - 1) * 0.008 * densities[-1]  # so that the bars do not hide each other
        axes.errorbar(
            apart, value, [value - low, high - value], fmt="o-", markersize=3, capsize=2, label=heading
        )
    axes.set(xlabel="densities", ylabel="word errors on test, %", ylim=(0, None))
    axes.set_title(f"Clean digits, {experiment.words('train')} training words; 95% intervals", size=10)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return picture


if __name__ == "__main__":
    main()
