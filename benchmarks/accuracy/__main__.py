"""Measure word accuracy on a yardstick corpus, and print the tables of docs/results.md."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

sys.path.insert(1, str(Path(__file__).resolve().parents[2]))
import gsplit_enhance.cli  # noqa: F401  (limits BLAS to one thread, before NumPy loads)

# isort: split
from judge import SNRS, Accuracies, Corpus, run, write_archive
from recordings import Recordings

from gsplit_enhance import Enhancer, load_model
from gsplit_enhance.acoustic.rules import RULES
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.kaldi.tables import TableReader

Rows = Iterator[tuple[str, Callable[[], Accuracies]]]
COLUMNS = (*SNRS, "mean", "clean")


def plain(corpus: Corpus, model: Callable[[], Path | str], *options: str) -> Accuracies:
    return corpus.score(corpus.enhanced(model(), corpus.features(), *options)[0])


def uncertain(corpus: Corpus, model: Callable[[], Path], own_judge: bool = False) -> Accuracies:
    judge = None
    if own_judge:
        judge = corpus.judge(model().stem, corpus.enhanced(model(), corpus.features("train"))[0])
    return corpus.score(*corpus.enhanced(model(), corpus.features()), judge, "excess")


def preset_model(corpus: Corpus, preset: str) -> Callable[[], Path]:
    return partial(corpus.model, preset, f"--preset={preset}")


def presets(corpus: Corpus) -> Rows:
    yield "no enhancement", lambda: corpus.score(corpus.features())
    yield "`paper --num-splits=0`", partial(plain, corpus, preset_model(corpus, "paper"), "--num-splits=0")
    for name in ("paper", "fast", "accurate"):
        yield f"`{name}`", partial(plain, corpus, preset_model(corpus, name))
        yield f"`{name}` with variances", partial(uncertain, corpus, preset_model(corpus, name))
    yield (
        "`accurate` with variances, own judge",
        partial(uncertain, corpus, preset_model(corpus, "accurate"), True),
    )


def rules(corpus: Corpus) -> Rows:
    for name in ("paper", "accurate"):
        means, variances = corpus.enhanced(preset_model(corpus, name)(), corpus.features())
        yield f"`{name}`, no variances", partial(corpus.score, means)
        for rule in RULES:
            yield f"`{name}`, `{rule}`", partial(corpus.score, means, variances, rule=rule)


def peers(corpus: Corpus) -> Rows:
    """Scores whatever benchmarks/denoise.py has left in WORK/peers/NAME/PART.

    Denoisers turn pauses into digital silence, which ruins recognition unless the features are dithered.
    """
    config = corpus.config_with("dithered", "--dither=1")

    def score(folder: Path) -> Accuracies:
        return corpus.score(corpus.mfcc(f"{folder.name}-{corpus.part}", folder / corpus.part, config))

    for folder in sorted((corpus.work / "peers").iterdir()):
        yield folder.name, partial(score, folder)


def recordings(corpus: Corpus) -> Rows:
    def score(case: Callable) -> Accuracies:
        return corpus.score(write_archive(corpus.work / "case.ark", case()))

    def with_energy() -> Accuracies:
        config = corpus.config_with("energy", "--use-energy=true")
        train, test = (
            corpus.mfcc(f"energy-{part}", corpus.folder / part, config) for part in ("train", corpus.part)
        )
        means, _ = corpus.enhanced(corpus.model("energy", train=train, config=config), test)
        return corpus.score(means, judge=corpus.judge("energy", train))

    for name, case in Recordings(corpus, preset_model(corpus, "accurate")()).cases().items():
        yield name, partial(score, case)
    yield "`--use-energy=true`, own model and judge", with_energy


def streaming(corpus: Corpus) -> Rows:
    for name in ("accurate", "fast"):
        model = preset_model(corpus, name)
        yield f"`{name}`, whole utterance", partial(plain, corpus, model)
        for frames in (20, 0):
            yield f"`{name}`, {frames} frames", partial(plain, corpus, model, f"--max-lookahead={frames}")


def ablation(corpus: Corpus) -> Rows:
    def score(**overrides: float) -> Accuracies:
        enhancer = Enhancer(load_model(preset_model(corpus, "accurate")()), **overrides)
        rows = (
            (key, enhancer.enhance(noisy).means) for key, noisy in TableReader(f"ark:{corpus.features()}")
        )
        return corpus.score(write_archive(corpus.work / "case.ark", rows))

    yield "`accurate`", score
    yield "the posterior mean, `--contrast=0`", partial(score, contrast=0)
    yield "the filter alone, given the tracker's noise and channel", partial(score, filter_weight=1)
    yield "the tracker's first guess alone", partial(score, filter_weight=0)
    yield "with the paper's split, `--num-splits=1`", partial(score, num_splits=1)


def general(corpus: Corpus) -> Rows:
    means, variances = corpus.work / "enhanced.ark", corpus.work / "variances.ark"
    template = (
        "compute-mfcc --config={} --enhance=builtin:general --write-variances=ark:{} scp:{}/wav.scp ark:{}"
    )
    run(template, corpus.config, variances, corpus.folder / corpus.part, means)
    yield "`builtin:general`", partial(corpus.score, means)
    yield "`builtin:general` with variances", partial(corpus.score, means, variances)


def transfer(corpus: Corpus) -> Rows:
    """The other corpus is the folder `an4` beside this one, so only `digits` has that row."""

    def an4_model() -> Path:
        config = corpus.config_with("downsampling", "--allow-downsample=true")
        return corpus.model("an4", train=corpus.mfcc("an4-train", corpus.folder.parent / "an4/train", config))

    narrow = read_mfcc_config(str(corpus.config)).sample_frequency == 8000
    builtin = "builtin:8k" if narrow else "builtin:16k"
    yield f"`{builtin}`", partial(plain, corpus, lambda: builtin)
    if narrow:
        yield "trained on `an4` alone", partial(plain, corpus, an4_model)


TABLES = {
    table.__name__: table
    for table in (presets, general, rules, peers, ablation, recordings, transfer, streaming)
}


@click.command(help=__doc__)
@click.option("--part", type=click.Choice(["dev", "test"]), default="test", show_default=True)
@click.option("--every", default=1, help="Score each recording under every n-th noise only.")
@click.option("--rows", default="", metavar="REGEX", help="Only the rows that match.")
@click.argument("table", type=click.Choice(list(TABLES)))
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.argument("work", type=click.Path(path_type=Path))
def main(part: str, every: int, rows: str, table: str, corpus: Path, work: Path) -> None:
    data = Corpus(corpus.resolve(), part, work.resolve())
    click.echo(f"| | {' | '.join(name + ' dB' * name.isdigit() for name in COLUMNS)} |")
    click.echo("|---" * (len(COLUMNS) + 1) + "|")
    for name, measure in TABLES[table](data.sample(every) if every > 1 else data):
        if re.search(rows, name):
            found = measure()
            click.echo(f"| {name} | {' | '.join(f'{found[column]:.2f}' for column in COLUMNS)} |")


main()
