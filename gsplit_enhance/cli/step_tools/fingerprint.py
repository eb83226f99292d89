"""The fingerprint tool."""

from pathlib import Path

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.steps.fingerprint import fingerprint


@kaldi_command("fingerprint")
@click.argument("script", type=click.Path(path_type=Path))
@click.argument("settings", nargs=-1)
def main(script: Path, settings: tuple[str, ...]) -> None:
    """Print a word that changes with what the scp file SCRIPT points to, and with the SETTINGS."""
    click.echo(fingerprint(script, settings))
