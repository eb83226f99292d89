"""The average_scores tool."""

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("average_scores")
@click.argument("feats_rspecifier")
@click.argument("scores_rspecifiers", nargs=-1)
@click.argument("scores_wspecifier")
def main(feats_rspecifier: str, scores_rspecifiers: tuple[str, ...], scores_wspecifier: str) -> None:
    """Average tables of log-likelihoods. Unlike matrix-sum, fail if one lacks a key of the features."""
    process_utterances(
        TableReader(feats_rspecifier),
        lambda key, features, *scores: sum(scores) / len(scores),
        [scores_wspecifier],
        in_step=[TableReader(name) for name in scores_rspecifiers],
    )
