"""The compute-fbank command."""

from typing import Any

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.compute_features import compute_features
from gsplit_enhance.cli.feature_options import feature_options, front_end_of
from gsplit_enhance.frontend.options import FbankOptions


@kaldi_command("compute-fbank")
@feature_options(FbankOptions)
@click.argument("wav_rspecifier")
@click.argument("feats_wspecifier")
def main(wav_rspecifier: str, feats_wspecifier: str, **settings: Any) -> None:
    """Compute filter-bank features, in place of Kaldi's compute-fbank-feats, and enhance them if asked.

    \b
    Examples:
      compute-fbank --config=conf/fbank.conf scp:wav.scp ark,scp:feats.ark,feats.scp
      compute-fbank --config=conf/fbank.conf --enhance=builtin:general scp:wav.scp ark:enhanced.ark
    """
    compute_features(front_end_of(FbankOptions, settings), settings, wav_rspecifier, feats_wspecifier)
