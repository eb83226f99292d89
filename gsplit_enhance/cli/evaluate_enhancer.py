"""The evaluate-enhancer command."""

from typing import Any

import click

from gsplit_enhance.cli.command import kaldi_command


@kaldi_command("evaluate-enhancer")
@click.option("--text", metavar="FILE", help="What was said: a key and its words on each line.")
@click.option(
    "--recogniser",
    metavar="COMMAND",
    help="Reads a wav.scp, or features if a front end is given, and prints keys and words.",
)
@click.option("--strengths", metavar="S,S,...", help="The strengths to try.  [default: 0.4,0.7,0.85,1]")
@click.option(
    "--exact-words", type=bool, default=False, help="Count case, punctuation and marks such as <unk>."
)
@click.option(
    "--noise", metavar="RSPEC", help="Mix these noises with WAV_RSPECIFIER, which is then clean speech."
)
@click.option("--mfcc-config", metavar="FILE", help="The front end, if it is MFCCs.")
@click.option("--fbank-config", metavar="FILE", help="The front end, if it is filter banks.")
@click.option("--segments", metavar="FILE", help="Kaldi segments file: use these parts of the recordings.")
@click.argument("model_in")
@click.argument("wav_rspecifier")
@click.argument("html_out", required=False)
def main(**settings: Any) -> None:
    """Find out whether a model helps on your data. It prints a table, and writes a page to see and hear.

    With --text and --recogniser it counts word errors at several strengths. With --noise it measures the
    distance to clean features, and checks the variances. With neither it estimates each recording's SNR.

    \b
    Examples:
      evaluate-enhancer --text=text --recogniser=./recognise.sh builtin:general scp:wav.scp report.html
      evaluate-enhancer --noise=scp:noise.scp builtin:general scp:clean.scp report.html
    """
    from gsplit_enhance.cli.evaluating import Request, evaluate  # matplotlib is slow to import

    evaluate(Request(**settings))
