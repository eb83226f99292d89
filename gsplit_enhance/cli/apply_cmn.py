"""The apply-cmn command."""

from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import Job, process_utterances
from gsplit_enhance.cli.variance_options import check_variance_options, variance_options
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.cmn import Normaliser, apply_cmn
from gsplit_enhance.kaldi.matrix_queue import MatrixQueue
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

    def normalise(
        key: str, features: np.ndarray, variances: np.ndarray | None, speaker: Normaliser | None = None
    ) -> tuple:
        if speaker:
            return speaker.apply(features, variances)
        return apply_cmn(features, variances, norm_vars=norm_vars)

    process_utterances(
        TableReader(feats_rspecifier),
        normalise,
        [feats_wspecifier, write_variances],
        in_step=[TableReader(variances) if variances else None],
        prepare=partial(_add_speaker_normalisers, utt2spk, norm_vars) if utt2spk else None,
    )


def _add_speaker_normalisers(utt2spk: str, norm_vars: bool, jobs: Iterable[Job]) -> Generator[Job]:
    """Hold each utterance until all of its speaker's are read, then pass it on with their normaliser."""
    speakers = read_utt2spk(utt2spk)
    unread = Counter(speakers.values())
    normalisers: dict[str, Normaliser] = defaultdict(partial(Normaliser, norm_vars))
    waiting: deque[tuple[str, str, bool]] = deque()  # key, speaker, and whether it has variances

    def release() -> Job:
        key, speaker, has_variances = waiting.popleft()
        return key, [matrices.pop(), matrices.pop() if has_variances else None, normalisers[speaker]]

    with closing(MatrixQueue()) as matrices:
        for key, values in jobs:
            speaker = speakers.pop(key, "")  # so that a duplicate key is not counted twice
            unread[speaker] -= 1
            try:
                if isinstance(values, InputError):
                    raise values
                if not speaker:
                    raise InputError(f"{utt2spk} names no speaker for it")
                features, variances = values
                normalisers[speaker].add(features)
            except InputError as error:
                yield key, error
                continue
            waiting.append((key, speaker, variances is not None))
            matrices.push(features)
            if variances is not None:
                matrices.push(variances)
            while waiting and not unread[waiting[0][1]]:
                yield release()
        while waiting:
            yield release()
