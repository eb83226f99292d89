"""The slds-est command."""

import operator
from dataclasses import replace
from functools import partial, reduce

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.streams import decode_input


@kaldi_command("slds-est")
@click.argument("model_in")
@click.argument("model_out")
@click.argument("stats_in", nargs=-1, required=True)
def main(model_in: str, model_out: str, stats_in: tuple[str, ...]) -> None:
    """Add up the statistics of slds-acc-stats jobs, and update the model's regimes.

    \b
    Example:
      slds-est exp/0.mdl exp/1.mdl exp/0.*.acc
    """
    from gsplit_enhance.cli.model_files import read_cepstral_model
    from gsplit_enhance.enhance.training import reestimated
    from gsplit_enhance.model.files import decode_statistics, encode_model

    model = read_cepstral_model(model_in)
    shares = (decode_input(name, partial(decode_statistics, regimes=model.regimes)) for name in stats_in)
    regimes = reestimated(model.regimes, reduce(operator.add, shares), "Before the update")
    with open_output(model_out) as stream:
        encode_model(stream, replace(model, regimes=regimes))
