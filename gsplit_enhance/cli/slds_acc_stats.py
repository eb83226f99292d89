"""The slds-acc-stats command."""

from functools import partial

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("slds-acc-stats")
@click.argument("model_in")
@click.argument("feats_rspecifier")
@click.argument("stats_out")
def main(model_in: str, feats_rspecifier: str, stats_out: str) -> None:
    """Accumulate one job's share of a pass of train-slds's EM. slds-est adds the shares up.

    \b
    Example:
      slds-acc-stats exp/0.mdl scp:data/train/split4/1/feats.scp exp/0.1.acc
    """
    from gsplit_enhance.cli.fitting_table import fitting_jobs
    from gsplit_enhance.cli.model_files import open_model_output, read_cepstral_model
    from gsplit_enhance.enhance.coordinates import Coordinates
    from gsplit_enhance.enhance.training import training_cepstra
    from gsplit_enhance.model.files import encode_statistics
    from gsplit_enhance.prior.em import Accumulator

    model, source = read_cepstral_model(model_in), TableReader(feats_rspecifier)
    accumulator, coordinates = Accumulator(model.regimes), Coordinates(model.front_end)
    levelled = model.tracker is not None
    with open_model_output(stats_out) as stream:
        process_utterances(
            source,
            lambda key, features: accumulator.add(training_cepstra(features, coordinates, levelled)[0]),
            prepare=partial(fitting_jobs, source.name, model.front_end),
        )
        encode_statistics(stream, accumulator.statistics(), model.regimes)
