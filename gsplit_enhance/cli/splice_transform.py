"""The splice-transform command."""

from contextlib import ExitStack
from functools import cache

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.variance_options import check_variance_options, correlation_option, variance_options
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.context import check_window
from gsplit_enhance.frontend.transform import delta_matrix, splice_transform
from gsplit_enhance.kaldi.matrices import read_matrix
from gsplit_enhance.kaldi.specifiers import is_table_specifier
from gsplit_enhance.kaldi.tables import TableLookup, TableReader
from gsplit_enhance.kaldi.text import read_utt2spk

_DELTA_CONTEXT = 4  # what add-deltas reads on each side with its default options


@kaldi_command("splice-transform")
@click.option("--left-context", default=4, help="Frames spliced on before each frame.")
@click.option("--right-context", default=4, help="Frames spliced on after each frame.")
@click.option("--deltas", type=bool, default=False, help="Transform features with deltas, not spliced ones.")
@click.option("--utt2spk", metavar="RSPEC", help="Look up tables of transforms by speaker, not by utterance.")
@variance_options
@correlation_option
@click.argument("transforms", metavar="TRANSFORM...", nargs=-1, required=True)
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    left_context: int,
    right_context: int,
    deltas: bool,
    utt2spk: str | None,
    variances: str | None,
    write_variances: str | None,
    frame_correlation: float,
    transforms: tuple[str, ...],
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Splice frames and apply each TRANSFORM in turn, like splice-feats | transform-feats, with variances.

    A TRANSFORM is a matrix file, such as LDA/MLLT's final.mat, or a table of matrices, such as fMLLR's
    ark:trans.1. Give a whole chain to one call: variances alone cannot carry correlations to the next.

    \b
    Example:
      splice-transform --left-context=3 --right-context=3 --utt2spk=ark:utt2spk \\
        --variances=ark:cmn-vars.ark --write-variances=ark:lda-vars.ark \\
        exp/tri3/final.mat ark:exp/tri3/decode/trans.1 ark:cmn.ark ark:lda.ark
    See also: apply-cmn, append-deltas, gmm-compute-likes-uncertain
    """
    check_variance_options(variances, write_variances)
    check_window(left_context, right_context)
    if deltas and not left_context == right_context == _DELTA_CONTEXT:
        raise InputError("--deltas sets its own context; leave out --left-context and --right-context")
    speakers = read_utt2spk(utt2spk) if utt2spk else {}
    deltas_for = cache(delta_matrix)

    def look_up(table: TableLookup[np.ndarray], key: str) -> np.ndarray:
        if utt2spk and key not in speakers:
            raise InputError(f"{utt2spk} names no speaker for it")
        return table[speakers.get(key, key)]

    def transform(key: str, features: np.ndarray, variances: np.ndarray | None) -> tuple:
        matrices = [look_up(step, key) if isinstance(step, TableLookup) else step for step in steps]
        return splice_transform(
            features,
            [deltas_for(features.shape[1]), *matrices] if deltas else matrices,
            variances,
            left_context=left_context,
            right_context=right_context,
            correlation=frame_correlation,
        )

    with ExitStack() as tables:
        steps = [
            tables.enter_context(TableLookup(name)) if is_table_specifier(name) else read_matrix(name)
            for name in transforms
        ]
        process_utterances(
            TableReader(feats_rspecifier),
            transform,
            [feats_wspecifier, write_variances],
            in_step=[TableReader(variances) if variances else None],
            before_commit=tables.close,
        )
