"""The gmm-compute-likes-uncertain command."""

import click
import numpy as np

from gsplit_enhance.acoustic.rules import DEFAULT_RULE, RULES
from gsplit_enhance.acoustic.scoring import Scorer
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.uncertain_frames import process_uncertain_frames
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import RowBlocks
from gsplit_enhance.kaldi.specifiers import is_table_specifier


@kaldi_command("gmm-compute-likes-uncertain")
@click.option(
    "--rule",
    type=click.Choice(RULES),
    help=f"How variances enter a score. By default {DEFAULT_RULE}, or inflation for a global vector.",
)
@click.argument("model")
@click.argument("feats_rspecifier")
@click.argument("variances", metavar="VARS")
@click.argument("loglikes_wspecifier")
def main(
    rule: str | None, model: str, feats_rspecifier: str, variances: str, loglikes_wspecifier: str
) -> None:
    """Score uncertain features against every pdf of a Kaldi GMM model, for latgen-faster-mapped.

    VARS is an rspecifier with the features' keys, order and shapes, or a file with one vector of
    variances for all frames. With zero variances the scores are those of gmm-compute-likes.

    \b
    Example:
      gmm-compute-likes-uncertain final.mdl ark:feats.ark ark:vars.ark ark:- |
        latgen-faster-mapped final.mdl HCLG.fst ark:- ark:lattices.ark
    """
    mixtures = read_gmm_model(model).mixtures
    # A global vector describes noise on the features, not a posterior, so no prior is divided out.
    scorer = Scorer(mixtures, rule or (DEFAULT_RULE if is_table_specifier(variances) else "inflation"))

    def score(key: str, features: np.ndarray, variances: np.ndarray) -> RowBlocks:
        return RowBlocks((len(features), mixtures.num_pdfs), scorer.score_in_blocks(features, variances))

    process_uncertain_frames(feats_rspecifier, variances, mixtures.dim, score, [loglikes_wspecifier])
