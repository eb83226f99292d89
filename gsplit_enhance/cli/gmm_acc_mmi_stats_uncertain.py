"""The gmm-acc-mmi-stats-uncertain command."""

import logging

import click
import numpy as np

from gsplit_enhance.acoustic.statistics import MmiAccumulator
from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.uncertain_frames import (
    accumulate_utterances,
    alignments_option,
    max_approx_option,
    open_posteriors,
)
from gsplit_enhance.errors import concerning
from gsplit_enhance.kaldi.gmm_accumulators import encode_accumulators
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import read_matrix
from gsplit_enhance.kaldi.output import OutputGroup

logger = logging.getLogger(__name__)


@kaldi_command("gmm-acc-mmi-stats-uncertain")
@alignments_option
@max_approx_option
@click.option(
    "--pdf-counts",
    metavar="FILE",
    help="Frames of each pdf, from gmm-est --write-occs, as class priors. Equal priors if not given.",
)
@click.argument("model")
@click.argument("feats_rspecifier")
@click.argument("variances", metavar="VARS")
@click.argument("posteriors_rspecifier")
@click.argument("num_accs")
@click.argument("den_accs")
def main(
    alignments: bool,
    max_approx: bool,
    pdf_counts: str | None,
    model: str,
    feats_rspecifier: str,
    variances: str,
    posteriors_rspecifier: str,
    num_accs: str,
    den_accs: str,
) -> None:
    """Accumulate frame-level MMI statistics from uncertain features, for gmm-est-gaussians-ebw.

    The classes are the model's pdfs, with one density each or several. VARS is as for
    gmm-acc-stats-uncertain. Add up the files of parallel jobs with gmm-sum-accs.

    \b
    Example:
      gmm-acc-mmi-stats-uncertain --alignments --pdf-counts=1.occs \\
        1.mdl ark:feats.ark ark:vars.ark ark:ali.ark num.acc den.acc
      gmm-est-gaussians-ebw 1.mdl num.acc den.acc 2.mdl
    """
    gmm = read_gmm_model(model)
    posteriors = open_posteriors(posteriors_rspecifier, alignments)
    counts = read_matrix(pdf_counts, np.float64).ravel() if pdf_counts else None
    with concerning(pdf_counts):
        accumulator = MmiAccumulator(gmm.mixtures, counts, max_approx)
    with OutputGroup() as group:
        outputs = group.open(num_accs), group.open(den_accs)
        transitions = accumulate_utterances(gmm, feats_rspecifier, variances, posteriors, accumulator.add)
        numerator, denominator, criterion = accumulator.statistics()
        contents = (numerator, transitions), (denominator, np.zeros_like(transitions))
        for output, content in zip(outputs, contents, strict=True):
            try:
                encode_accumulators(output.stream, gmm.mixtures, *content)
            except OSError as error:
                raise output.explain(error) from None
    logger.info("Log posterior of the right pdf is %.4f over %.0f frames.", criterion, numerator.weight)
