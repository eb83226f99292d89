"""The compute-mfcc command."""

from typing import Any

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.compute_features import compute_features
from gsplit_enhance.cli.feature_options import feature_options, front_end_of
from gsplit_enhance.frontend.options import MfccOptions


@kaldi_command("compute-mfcc")
@feature_options(MfccOptions)
@click.argument("wav_rspecifier")
@click.argument("feats_wspecifier")
def main(wav_rspecifier: str, feats_wspecifier: str, **settings: Any) -> None:
    """Compute MFCC features from audio, in place of Kaldi's compute-mfcc-feats, and enhance them if asked.

    \b
    Examples:
      compute-mfcc --config=conf/mfcc.conf scp:wav.scp ark,scp:feats.ark,feats.scp
      compute-mfcc --config=conf/mfcc_hires.conf --enhance=builtin:general scp:wav.scp ark:enhanced.ark
    """
    compute_features(front_end_of(MfccOptions, settings), settings, wav_rspecifier, feats_wspecifier)
