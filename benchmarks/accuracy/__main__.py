"""Print a table of word errors for each corpus, by judge and front end. docs/benchmarks.md is the manual.

WORK keeps the downloads, corpora, judges and results, so that nothing is done twice. With no FRONT_END,
only the corpora are built. A FRONT_END is one of these, quoted together with any options that it takes:

\b
  none
  builtin:NAME or a model file  "builtin:general --strength=0.5"
  a preset of train-slds        "paper --num-splits=0", trained on the corpus's clean part
  a peer (see peers.py --help)  "deepfilternet --strength=0.7", with 30% of the input mixed back
  a folder                      whose wav.scp lists audio that was denoised elsewhere

\b
Example:
  python benchmarks/accuracy --corpus=an4 --part=dev work none builtin:general
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
import gsplit_enhance.cli  # noqa: F401  (limits BLAS to one thread, before NumPy loads)

# isort: split
import click

from benchmarks.accuracy.comparison import Comparison
from benchmarks.accuracy.corpus import Corpus
from benchmarks.accuracy.variants import VARIANTS
from gsplit_enhance.acoustic.rules import DEFAULT_RULE, RULES
from gsplit_enhance.errors import InputError
from gsplit_enhance.evaluation.tables import align

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--corpus", "corpora", multiple=True, default=["read"], help="read, digits, an4 or a folder; repeatable."
)
@click.option("--part", type=click.Choice(["dev", "test"]), default="test", help="Tune on dev only.")
@click.option(
    "--judge",
    "judges",
    type=click.Choice(["tdnn", "gmm", "whisper"]),
    multiple=True,
    default=["tdnn", "gmm"],
    help="Repeatable. digits and an4 have only gmm.",
)
@click.option(
    "--trained-judges",
    type=FOLDER,
    help="read's gmm.mdl, tdnn.mdl, HCLG.fst.xz and words.txt, in place of training them.",
)
@click.option(
    "--tdnn-epochs", type=click.FloatRange(0, min_open=True), default=4.0, help="For training read's tdnn."
)
@click.option("--every", type=click.IntRange(1), default=1, help="Score every n-th noisy utterance only.")
@click.option("--variances", is_flag=True, help="Add rows in which gmm decodes with the variances.")
@click.option(
    "--rule", "rules", type=click.Choice(RULES), multiple=True, help="The same, by this rule; repeatable."
)
@click.option(
    "--own-judge", is_flag=True, help="Train the judge of digits or an4 on each front end's output."
)
@click.option(
    "--mfcc-option", "mfcc_options", multiple=True, help="Add this to the judges' MFCC options; repeatable."
)
@click.option(
    "--variant",
    "variants",
    type=click.Choice(list(VARIANTS)),
    multiple=True,
    help="Change the recordings first, for a cepstral model; repeatable.",
)
@click.option(
    "--calibration", is_flag=True, help="Print squared error over variance, in place of word errors."
)
@click.argument("work", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.argument("front_ends", nargs=-1, metavar="[FRONT_END]...")
def main(
    corpora: list[str],
    part: str,
    every: int,
    variances: bool,
    rules: list[str],
    calibration: bool,
    work: Path,
    **choices: object,
) -> None:
    try:
        for name in corpora:
            corpus = Corpus.open(name, part, work)
            if not choices["front_ends"]:
                continue
            scored = corpus.sample(every) if every > 1 else corpus
            comparison = Comparison(scored, rules=rules or [DEFAULT_RULE] * variances, **choices)
            if calibration:
                rows, title = comparison.calibration(), "squared error over variance [range over the cepstra]"
            else:
                measure = "accuracy" if corpus.has_small_vocabulary else "errors"
                rows, title = comparison.word_scores(), f"word {measure} in % [95% interval]"
            if not (rows := list(rows)):
                raise InputError(f"{name}: none of these judges goes with any of these front ends")
            share = f", 1 in {every} of the noisy utterances" * (every > 1)
            lines = align([list(rows[0]), *(list(row.values()) for row in rows)])
            click.echo("\n".join([f"{name} {part}{share}: {title}", *lines, ""]))
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from None
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error}; docs/benchmarks.md names the extras to install") from None


main()
