"""The apply-cmn command."""

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.frontend.cmn import apply_cmn
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("apply-cmn")
@click.option("--norm-vars", type=bool, default=False, help="Also divide by the standard deviation.")
@click.option("--variances", metavar="RSPEC", help="Variances of the input features.")
@click.option("--write-variances", metavar="WSPEC", help="Where to write the output's variances.")
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    norm_vars: bool,
    variances: str | None,
    write_variances: str | None,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Subtract the cepstral mean of each utterance.

    \b
    Example:
      apply-cmn scp:feats.scp ark:normalised.ark
    """

    def normalise(key: str, features: np.ndarray, variances: np.ndarray | None) -> tuple:
        return apply_cmn(features, variances, norm_vars=norm_vars)

    process_utterances(
        TableReader(feats_rspecifier),
        normalise,
        [feats_wspecifier, write_variances],
        in_step=[TableReader(variances) if variances else None],
    )
