"""The pipe_audio tool."""

import shlex
import sys

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.kaldi.data_dir import format_table
from gsplit_enhance.kaldi.specifiers import split_offset
from gsplit_enhance.kaldi.text import read_text_table


@kaldi_command("pipe_audio")
@click.argument("wav_scp")
@click.argument("command", nargs=-1, required=True)
def main(wav_scp: str, command: tuple[str, ...]) -> None:
    """Print a wav.scp that reads each recording as `COMMAND RECORDING - |`.

    A recording that is itself a command becomes one argument, so that its failure is noticed.
    """
    table = read_text_table(wav_scp)
    pipes = {key: shlex.join([*command, *_input_and_output(name)]) + " |" for key, name in table.items()}
    sys.stdout.buffer.write(format_table(pipes))


def _input_and_output(name: str) -> tuple[str, str]:
    if split_offset(name)[1] is None:
        return name, "-"
    # An entry of an archive is read as a table of one, since other entries follow it.
    return f"scp:printf 'key %s' {shlex.quote(name)} |", "scp:echo key - |"
