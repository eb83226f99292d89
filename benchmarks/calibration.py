"""Compare an enhancer's variances with its real squared errors."""

from collections import defaultdict

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.cmn import apply_cmn
from gsplit_enhance.frontend.deltas import append_deltas
from gsplit_enhance.kaldi.tables import TableReader


@kaldi_command("calibration")
@click.argument("plain_rspecifier")
@click.argument("enhanced_rspecifier")
@click.argument("variances_rspecifier")
def main(plain_rspecifier: str, enhanced_rspecifier: str, variances_rspecifier: str) -> None:
    """Print squared error over variance for each SNR, after CMN and deltas. 1 is calibrated.

    Keys are NOISE_SNR-ID, and the plain features hold each recording's reference as clean-ID.
    A cell is the mean of the cepstra's ratios, with the least and the greatest of them.

    \b
    Example:
      enhance-features --write-variances=ark:vars.ark prior.mdl ark:dev.ark ark:enhanced.ark
      python benchmarks/calibration.py ark:dev.ark ark:enhanced.ark ark:vars.ark
    """
    clean = {key: frames for key, frames in TableReader(plain_rspecifier) if key.startswith("clean-")}
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))

    def compare(key: str, enhanced: np.ndarray, variances: np.ndarray) -> None:
        condition, _, recording = key.partition("-")
        reference = clean.get(f"clean-{recording}")
        if reference is None or reference.shape != enhanced.shape:
            raise InputError(f"{plain_rspecifier} has no clean-{recording} of the same shape")
        errors, spread = append_deltas(*apply_cmn(enhanced - reference, variances))
        snr = condition.rpartition("_")[2]
        sums[snr] = sums[snr] + np.sum([errors**2, spread], axis=1, dtype=np.float64)

    process_utterances(TableReader(enhanced_rspecifier), compare, in_step=[TableReader(variances_rspecifier)])
    click.echo("| SNR | statics | deltas | delta-deltas |\n|---|---|---|---|")
    for snr in sorted(sums, key=lambda snr: -float(snr) if snr.isdigit() else -np.inf):
        ratios = (sums[snr][0] / sums[snr][1]).reshape(3, -1)
        cells = [f"{block.mean():.2f} ({block.min():.1f}–{block.max():.1f})" for block in ratios]
        click.echo(f"| {' | '.join([snr, *cells])} |")


if __name__ == "__main__":
    main()
