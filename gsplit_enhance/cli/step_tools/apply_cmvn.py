"""The apply_cmvn tool."""

from functools import partial

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.kaldi.matrices import decode_matrix
from gsplit_enhance.kaldi.tables import TableLookup, TableReader
from gsplit_enhance.kaldi.text import read_utt2spk
from gsplit_enhance.steps.cmvn_stats import mean_and_variance


@kaldi_command("apply_cmvn")
@click.option("--utt2spk", required=True)
@click.option("--variances", required=True)
@click.option("--write-variances", required=True)
@click.option("--norm-means", type=bool, default=True)
@click.option("--norm-vars", type=bool, default=False)
@click.option("--skip-dims", default="")
@click.argument("cmvn_rspecifier")
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    utt2spk: str,
    variances: str,
    write_variances: str,
    norm_means: bool,
    norm_vars: bool,
    skip_dims: str,
    cmvn_rspecifier: str,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Kaldi's apply-cmvn, with the features' variances scaled to match."""
    if norm_vars and not norm_means:
        raise InputError("--norm-vars=true needs --norm-means=true")
    if not all(word.isdecimal() for word in skip_dims.split(":") if word):
        raise InputError(f"--skip-dims takes numbers such as 13:14:15, not {skip_dims!r}")
    skipped, speakers = [int(word) for word in skip_dims.split(":") if word], read_utt2spk(utt2spk)

    def normalise(key: str, features: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not norm_means:
            return features, variances
        check_features(features, variances)
        mean, variance = mean_and_variance(statistics[speakers[key]])
        if len(mean) != features.shape[1]:
            raise InputError(f"it has dimension {features.shape[1]}, but {statistics.name} has {len(mean)}")
        if max(skipped, default=0) >= len(mean):
            raise InputError(f"--skip-dims={skip_dims} goes past its dimension, {len(mean)}")
        mean[skipped], variance[skipped if norm_vars else slice(None)] = 0, 1
        return (features - mean) / np.sqrt(variance), variances / variance

    with TableLookup(cmvn_rspecifier, partial(decode_matrix, dtype=np.float64)) as statistics:
        outputs = [feats_wspecifier, write_variances]
        process_utterances(
            TableReader(feats_rspecifier), normalise, outputs, in_step=[TableReader(variances)]
        )
