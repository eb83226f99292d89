"""The gmm-acc-stats-uncertain command."""

import logging

import click

from gsplit_enhance.acoustic.statistics import Accumulator
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.uncertain_frames import (
    accumulate_utterances,
    alignments_option,
    max_approx_option,
    open_posteriors,
)
from gsplit_enhance.kaldi.gmm_accumulators import encode_accumulators
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.output import open_output

logger = logging.getLogger(__name__)


@kaldi_command("gmm-acc-stats-uncertain")
@alignments_option
@max_approx_option
@click.argument("model")
@click.argument("feats_rspecifier")
@click.argument("variances", metavar="VARS")
@click.argument("posteriors_rspecifier")
@click.argument("accs")
def main(
    alignments: bool,
    max_approx: bool,
    model: str,
    feats_rspecifier: str,
    variances: str,
    posteriors_rspecifier: str,
    accs: str,
) -> None:
    """Accumulate maximum-likelihood statistics from uncertain features, for gmm-sum-accs and gmm-est.

    VARS is an rspecifier with the features' keys, order and shapes, or a file with one vector of
    variances for all frames. With zero variances the statistics are those of gmm-acc-stats.

    \b
    Example:
      gmm-acc-stats-uncertain --alignments 1.mdl ark:feats.ark ark:vars.ark ark:ali.ark 1.acc
      gmm-est 1.mdl 1.acc 2.mdl
    """
    gmm = read_gmm_model(model)
    posteriors = open_posteriors(posteriors_rspecifier, alignments)
    accumulator = Accumulator(gmm.mixtures, max_approx)
    with open_output(accs) as stream:
        transitions = accumulate_utterances(gmm, feats_rspecifier, variances, posteriors, accumulator.add)
        statistics = accumulator.statistics()
        encode_accumulators(stream, gmm.mixtures, statistics, transitions)
    per_frame = statistics.log_likelihood / (statistics.weight or 1)
    logger.info("Log-likelihood per frame is %.4f over %.0f frames.", per_frame, statistics.weight)
