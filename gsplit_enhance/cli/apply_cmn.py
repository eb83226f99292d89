"""The apply-cmn command."""

from collections import defaultdict
from contextlib import ExitStack, closing, suppress

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances, read_in_step
from gsplit_enhance.cli.variance_options import check_variance_options, variance_options
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.cmn import CmnStatistics, apply_cmn
from gsplit_enhance.kaldi.replay import ReplayableReader
from gsplit_enhance.kaldi.tables import TableReader
from gsplit_enhance.kaldi.text import read_utt2spk


@kaldi_command("apply-cmn")
@click.option("--utt2spk", metavar="RSPEC", help="Normalise each speaker instead of each utterance.")
@click.option("--norm-vars", type=bool, default=False, help="Also divide by the standard deviation.")
@variance_options
@click.argument("feats_rspecifier")
@click.argument("feats_wspecifier")
def main(
    utt2spk: str | None,
    norm_vars: bool,
    variances: str | None,
    write_variances: str | None,
    feats_rspecifier: str,
    feats_wspecifier: str,
) -> None:
    """Subtract the cepstral mean, like compute-cmvn-stats followed by apply-cmvn.

    Run it after enhance-features, never before.

    \b
    Example:
      apply-cmn --utt2spk=ark:data/test/utt2spk \\
        --variances=ark:vars.ark --write-variances=ark:cmn-vars.ark \\
        ark:enhanced.ark ark:cmn.ark
    See also: append-deltas, splice-transform
    """
    check_variance_options(variances, write_variances)
    speakers = read_utt2spk(utt2spk) if utt2spk else {}
    statistics: dict[str, CmnStatistics] = {}

    def normalise(key: str, features: np.ndarray, variances: np.ndarray | None) -> tuple:
        if utt2spk and key not in speakers:
            raise InputError(f"{utt2spk} names no speaker for it")
        speaker = statistics[speakers[key]] if utt2spk else None
        return apply_cmn(features, variances, norm_vars=norm_vars, statistics=speaker)

    with ExitStack() as cleanup:

        def open_table(rspecifier: str) -> TableReader[np.ndarray]:
            return cleanup.enter_context(ReplayableReader(rspecifier)) if utt2spk else TableReader(rspecifier)

        source, in_step = open_table(feats_rspecifier), [open_table(variances) if variances else None]
        if utt2spk:
            statistics = _speaker_statistics(source, in_step, speakers)
        process_utterances(source, normalise, [feats_wspecifier, write_variances], in_step=in_step)


def _speaker_statistics(
    source: TableReader, in_step: list[TableReader | None], speakers: dict[str, str]
) -> dict[str, CmnStatistics]:
    """The first pass. It drains the variances too, in case one program feeds both tables through pipes."""
    statistics: dict[str, CmnStatistics] = defaultdict(CmnStatistics)
    with closing(read_in_step(source, in_step)) as utterances:
        for key, values in utterances:
            if key in speakers and not isinstance(values, InputError):
                with suppress(InputError):  # the second pass reports each bad utterance
                    statistics[speakers[key]].add(values[0])
    return statistics
