"""The gmm-est-uncertainty command."""

import click
import numpy as np

from gsplit_enhance.acoustic.global_uncertainty import GlobalUncertaintyEstimator
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.uncertain_frames import alignments_option, open_posteriors
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import encode_matrix
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("gmm-est-uncertainty")
@alignments_option
@click.argument("model")
@click.argument("feats_rspecifier")
@click.argument("posteriors_rspecifier")
@click.argument("vector")
def main(
    alignments: bool, model: str, feats_rspecifier: str, posteriors_rspecifier: str, vector: str
) -> None:
    """Estimate one global vector of uncertainty variances by maximum likelihood.

    Give it speech that MODEL was not trained on: on the training data the estimate is zero, because
    the model's variances already explain them. VECTOR is text, and serves as VARS in
    gmm-acc-stats-uncertain and gmm-compute-likes-uncertain.

    \b
    Example:
      gmm-est-uncertainty --alignments final.mdl ark:dev.ark ark:dev-ali.ark uncertainty.vec
    """
    gmm = read_gmm_model(model)
    posteriors = open_posteriors(posteriors_rspecifier, alignments)
    estimator = GlobalUncertaintyEstimator(gmm.mixtures)
    with open_output(vector) as stream:
        with posteriors:
            process_utterances(
                TableReader(feats_rspecifier),
                lambda key, features: estimator.add(features, gmm.to_pdfs(posteriors[key])),
            )
        encode_matrix(stream, estimator.estimate().astype(np.float32), text=True)
