"""The split_frames tool."""

import click

from gsplit_enhance.acoustic.splitting import outer_components
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("split_frames")
@click.argument("feats_rspecifier")
@click.argument("variances_rspecifier")
@click.argument("wspecifiers", nargs=2)
def main(feats_rspecifier: str, variances_rspecifier: str, wspecifiers: tuple[str, str]) -> None:
    """Write the two outer components of each frame's split."""
    process_utterances(
        TableReader(feats_rspecifier),
        lambda key, features, variances: outer_components(features, variances),
        wspecifiers,
        in_step=[TableReader(variances_rspecifier)],
    )
