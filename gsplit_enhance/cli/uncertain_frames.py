"""The FEATS, VARS and POSTERIORS arguments that the gmm-* commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import click
import numpy as np

from gsplit_enhance.acoustic.mixtures import Occupancy
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.gmm_model import GmmModel
from gsplit_enhance.kaldi.gmm_posteriors import decode_alignment, decode_posteriors
from gsplit_enhance.kaldi.matrices import read_matrix
from gsplit_enhance.kaldi.specifiers import is_table_specifier, parse_rspecifier
from gsplit_enhance.kaldi.tables import TableLookup, TableReader

alignments_option = click.option(
    "--alignments", type=bool, default=False, help="POSTERIORS_RSPECIFIER holds Viterbi alignments."
)
max_approx_option = click.option(
    "--max-approx",
    type=bool,
    default=False,
    help="Give each frame to its best density alone, which adds the uncertainty to the variance estimate.",
)


def process_uncertain_frames(
    feats_rspecifier: str,
    variances: str,
    dim: int,
    process: Callable[[str, np.ndarray, np.ndarray], Any],
    outputs: Sequence[str] = (),
) -> None:
    """Call `process(key, features, variances)` on each utterance.

    `variances` names a table that is read in step with the features, or a file with one global vector.
    """
    features = TableReader[np.ndarray](feats_rspecifier)
    if is_table_specifier(variances):
        process_utterances(features, process, outputs, in_step=[TableReader(variances)])
    else:
        vector = _read_global_variances(variances, dim)
        process_utterances(features, lambda key, frames: process(key, frames, vector), outputs)


def open_posteriors(rspecifier: str, alignments: bool) -> TableLookup[Occupancy]:
    parse_rspecifier(rspecifier)
    # Each key is asked for once, so the flag `o` keeps memory flat.
    return TableLookup(f"o,{rspecifier}", decode_alignment if alignments else decode_posteriors)


def accumulate_utterances(
    model: GmmModel,
    feats_rspecifier: str,
    variances: str,
    posteriors: TableLookup[Occupancy],
    add: Callable[[np.ndarray, np.ndarray, Occupancy], None],
) -> np.ndarray:
    """Call `add(features, variances, pdf posteriors)` on each utterance; return the transitions' counts."""
    counts = np.zeros(len(model.transition_pdfs))

    def accumulate(key: str, features: np.ndarray, variances: np.ndarray) -> None:
        transitions = posteriors[key]
        add(features, variances, model.to_pdfs(transitions))
        np.add.at(counts, transitions.labels, transitions.weights.astype(float))

    with posteriors:
        process_uncertain_frames(feats_rspecifier, variances, model.mixtures.dim, accumulate)
    return counts


def _read_global_variances(name: str, dim: int) -> np.ndarray:
    try:
        matrix = read_matrix(name)
    except InputError as error:
        raise InputError(f"{error} (a table of variances needs ark: or scp: in front)") from None
    if matrix.shape != (1, dim):
        found = " x ".join(map(str, matrix.shape))
        raise InputError(f"{name}: expected one vector of the model's dimension {dim}, found {found} values")
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise InputError(f"{name}: the global variances must be finite and not negative")
    return matrix[0]
