"""The enhance-features command."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

from gsplit_enhance.cli.command import kaldi_command, threads_option
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.tables import TableReader


def _parse_gamma(text: str) -> float | None:
    try:
        return None if text == "opt" else float(text)
    except ValueError:
        raise InputError(f"--gamma must be a number or opt, not {text!r}") from None


@kaldi_command("enhance-features")
@click.option("--write-variances", metavar="WSPEC", help="Where to write the variance of every value.")
@click.option(
    "--mfcc-config", metavar="FILE", help="The options that made the features; checked against the model's."
)
@click.option(
    "--max-lookahead",
    type=int,
    metavar="FRAMES",
    help="Use at most this many later frames, as a stream would.",
)
@threads_option(default=1)
@click.option("--num-splits", type=int, help="K, the components on each side of a split; 0 for no splitting.")
@click.option("--num-directions", type=int, help="L, the eigenvectors along which each prediction is split.")
@click.option("--eta-ratio", type=float, help="The components' spacing, as a fraction of its maximum.")
@click.option(
    "--gamma", metavar="FLOAT|opt", help="The centre component's weight; opt matches the fourth moment."
)
@click.option("--num-iters", type=int, help="Iterations of the measurement update.")
@click.option(
    "--filter-weight", type=float, help="The filter's share beside the tracker's; 0 skips the filter."
)
@click.option(
    "--contrast", type=float, help="Spread given back to uncertain frames; 0 gives the posterior mean."
)
@click.option(
    "--general-weight", type=float, help="The share of the built-in network for general speech; 0 skips it."
)
@click.argument("model_in")
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    write_variances: str | None,
    mfcc_config: str | None,
    max_lookahead: int | None,
    num_threads: int,
    model_in: str,
    feats_rspecifier: str,
    feats_wspecifier: str,
    **settings: Any,
) -> None:
    """Estimate clean MFCCs, and their uncertainty, from noisy ones.

    MODEL_IN comes from train-slds, or is builtin:8k, builtin:16k or builtin:hires. It gives the defaults of
    the options from --num-splits to --general-weight. Enhance static features first; normalise and append
    deltas afterwards.

    \b
    Example:
      enhance-features --write-variances=ark:vars.ark exp/prior.mdl scp:feats.scp ark:enhanced.ark
    """
    from gsplit_enhance.cli.fitting_table import fitting_jobs
    from gsplit_enhance.cli.model_files import read_cepstral_model
    from gsplit_enhance.enhance.enhancer import Enhancer
    from gsplit_enhance.enhance.wrong_front_end import check_same_front_end

    model = read_cepstral_model(model_in)
    if mfcc_config:
        front_end = read_mfcc_config(mfcc_config)
        with concerning(f"{mfcc_config} against {model_in}"):
            check_same_front_end(front_end, model.front_end)
        model = replace(model, front_end=front_end)
    overrides = {name: value for name, value in settings.items() if value is not None}
    if "gamma" in overrides:
        overrides["gamma"] = _parse_gamma(overrides["gamma"])
    enhancer = Enhancer(model, **overrides)
    if max_lookahead is not None:
        enhancer.stream(max_lookahead)  # Refuses a bad value once, not for every utterance.
    source = TableReader(feats_rspecifier)
    process_utterances(
        source,
        lambda key, features: enhancer.enhance(features, max_lookahead, check_fit=False),
        [feats_wspecifier, write_variances],
        prepare=partial(fitting_jobs, source.name, model.front_end),
        num_threads=num_threads,
    )
