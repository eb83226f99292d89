"""Read a Kaldi acoustic model of diagonal Gaussian mixtures, such as `final.mdl`."""

from io import BufferedReader
from typing import NamedTuple

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures, Occupancy
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.gmm_tokens import TokenReader
from gsplit_enhance.kaldi.gmm_transitions import MAX_COUNT, read_transition_pdfs
from gsplit_enhance.kaldi.matrices import MAX_COLUMNS
from gsplit_enhance.kaldi.streams import decode_input

_MAX_MAGNITUDE = 1e15  # of a mean, a variance or its inverse; products of two stay within float32

_OTHER_KINDS = {
    "<Nnet3>": "an nnet3 neural network",
    "<Nnet>": "an nnet1 or nnet2 neural network",
    "<SGMM>": "a subspace GMM",
    "<SGMM2>": "a subspace GMM",
    "<DiagGMM>": "a single GMM without a transition model, such as a UBM",
    "<FullGMM>": "a full-covariance GMM",
    "ContextDependency": "a decision tree",
}


class GmmModel(NamedTuple):
    mixtures: Mixtures
    transition_pdfs: np.ndarray
    """The pdf of each transition-id; entry 0 is unused."""

    def to_pdfs(self, transitions: Occupancy) -> Occupancy:
        """Relabel posteriors of transition-ids with their pdfs."""
        unknown = (transitions.labels < 1) | (transitions.labels >= len(self.transition_pdfs))
        if unknown.any():
            raise InputError(
                f"transition-id {transitions.labels[unknown][0]} is not among the model's 1 to "
                f"{len(self.transition_pdfs) - 1}; are these pdf-ids, or another model's alignments?"
            )
        return transitions._replace(labels=self.transition_pdfs[transitions.labels])


def read_gmm_model(name: str) -> GmmModel:
    """Read a binary or text model from a file, `-` or `command |`."""
    return decode_input(name, decode_gmm_model)


def decode_gmm_model(stream: BufferedReader) -> GmmModel:
    reader = TokenReader(stream)
    _expect_gmm_section(reader.token(), "<TransitionModel>")
    transition_pdfs = read_transition_pdfs(reader)
    if not (section := reader.token_if_any()):
        raise InputError("expected a diagonal GMM model, found a transition model and nothing after it")
    _expect_gmm_section(section, "<DIMENSION>")
    dim = reader.integer("the dimension", 1, MAX_COLUMNS)
    reader.expect("<NUMPDFS>")
    pdfs = [_read_pdf(reader, dim, pdf) for pdf in range(reader.integer("the number of pdfs", 1, MAX_COUNT))]
    if transition_pdfs.max() >= len(pdfs):
        raise InputError(f"the transitions use pdf {transition_pdfs.max()}, but there are only {len(pdfs)}")
    weights, means, variances = (np.concatenate(part) for part in zip(*pdfs, strict=True))
    starts = np.cumsum([0, *(len(pdf[0]) for pdf in pdfs)])
    return GmmModel(Mixtures(weights, means, variances, starts), transition_pdfs)


def _expect_gmm_section(token: str, expected: str) -> None:
    if token != expected:
        found = _OTHER_KINDS.get(token, repr(token[:40]))
        raise InputError(f"expected a Kaldi diagonal GMM model such as final.mdl, found {found}")


def _read_pdf(reader: TokenReader, dim: int, pdf: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    reader.expect("<DiagGMM>")
    if reader.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
        reader.array("the constants", 1)  # they hold the variances, which uncertainty changes
        reader.expect("<WEIGHTS>")
    weights = reader.array("the weights", 1)
    reader.expect("<MEANS_INVVARS>")
    scaled_means = reader.array("the means", 2)
    reader.expect("<INV_VARS>")
    precisions = reader.array("the variances", 2)
    reader.expect("</DiagGMM>")
    if not scaled_means.shape == precisions.shape == (len(weights), dim):
        raise InputError(f"pdf {pdf}: the sizes of its weights, means and variances disagree")
    if not ((weights >= 0) & (weights < _MAX_MAGNITUDE)).all() or not weights.any():
        raise InputError(f"pdf {pdf}: its weights are negative, all zero or not finite")
    if not ((precisions > 1 / _MAX_MAGNITUDE) & (precisions < _MAX_MAGNITUDE)).all():
        raise InputError(f"pdf {pdf}: a variance lies outside {1 / _MAX_MAGNITUDE:g} to {_MAX_MAGNITUDE:g}")
    if not (np.abs(scaled_means) < _MAX_MAGNITUDE * precisions).all():
        raise InputError(f"pdf {pdf}: a mean lies outside ±{_MAX_MAGNITUDE:g}")
    return weights, scaled_means / precisions, 1 / precisions
