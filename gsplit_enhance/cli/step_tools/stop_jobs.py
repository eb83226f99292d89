"""The stop_jobs tool."""

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.steps.stopping import ignore_stop_signals, stop_descendants


@kaldi_command("stop_jobs")
@click.argument("step", type=click.IntRange(min=1))
def main(step: int) -> None:
    """End all that the process STEP has started."""
    ignore_stop_signals()
    stop_descendants(step)
