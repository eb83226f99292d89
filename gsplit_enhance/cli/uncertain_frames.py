"""The FEATS and VARS arguments that the gmm-*-uncertain commands share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.matrices import read_matrix
from gsplit_enhance.kaldi.specifiers import is_table_specifier
from gsplit_enhance.kaldi.tables import TableReader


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
