"""The append-deltas command."""

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.variance_options import check_variance_options, correlation_option, variance_options
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.frontend.deltas import append_deltas, delta_weights
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("append-deltas")
@click.option("--delta-order", default=2, help="The highest derivative.")
@click.option("--delta-window", default=2, help="Frames on each side that one derivative spans.")
@click.option(
    "--truncate",
    type=click.IntRange(0),
    metavar="INTEGER",
    default=0,
    help="If above 0, keep only this many input columns.",
)
@variance_options
@correlation_option
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    delta_order: int,
    delta_window: int,
    truncate: int,
    variances: str | None,
    write_variances: str | None,
    frame_correlation: float,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Append deltas and delta-deltas, like add-deltas, and carry variances along.

    \b
    Example:
      append-deltas --variances=ark:cmn-vars.ark --write-variances=ark:delta-vars.ark \\
        ark:cmn.ark ark:deltas.ark
    See also: apply-cmn, splice-transform, gmm-compute-likes-uncertain
    """
    check_variance_options(variances, write_variances)
    delta_weights(delta_order, delta_window)  # refuses bad options before any data are read

    def extend(key: str, features: np.ndarray, variances: np.ndarray | None) -> tuple:
        if truncate:
            check_features(features, variances)
            if truncate > features.shape[1]:
                raise InputError(f"cannot truncate dimension {features.shape[1]} to {truncate}")
            features, variances = (
                features[:, :truncate],
                None if variances is None else variances[:, :truncate],
            )
        return append_deltas(
            features, variances, order=delta_order, window=delta_window, correlation=frame_correlation
        )

    in_step = [TableReader(variances) if variances else None]
    process_utterances(
        TableReader(feats_rspecifier), extend, [feats_wspecifier, write_variances], in_step=in_step
    )
