"""The plot-features command."""

import warnings

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.frontend.checks import check_features
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.tables import TableLookup
from gsplit_enhance.kaldi.text import to_bytes


@kaldi_command("plot-features")
@click.option("--mfcc-config", metavar="FILE", required=True, help="The front end that made the features.")
@click.option("--variances", metavar="RSPEC", help="Variances of the enhanced features, for a last panel.")
@click.option("--clean", metavar="RSPEC", help="Features of the clean speech, for a first panel.")
@click.argument("key")
@click.argument("noisy_rspecifier")
@click.argument("enhanced_rspecifier")
@click.argument("png")
def main(
    mfcc_config: str,
    variances: str | None,
    clean: str | None,
    key: str,
    noisy_rspecifier: str,
    enhanced_rspecifier: str,
    png: str,
) -> None:
    """Draw one utterance's noisy, enhanced and uncertainty mel spectrograms from static cepstra.

    \b
    Example:
      plot-features --mfcc-config=mfcc.conf --variances=ark:vars.ark \\
        utt1 ark:noisy.ark ark:enhanced.ark utt1.png
    """
    if not png.lower().endswith(".png") and png != "-":
        raise InputError(f"the last argument is the picture to write, and must end in .png: {png}")
    options = read_mfcc_config(mfcc_config)
    sources = {"clean": clean, "noisy": noisy_rspecifier, "enhanced": enhanced_rspecifier}
    features = {name: _read(source, key, options.num_ceps) for name, source in sources.items() if source}
    if len({len(matrix) for matrix in features.values()}) > 1:
        lengths = ", ".join(f"{len(matrix)} {name}" for name, matrix in features.items())
        raise InputError(f"key {key}: the numbers of frames differ: {lengths}")
    uncertainty = _read(variances, key, options.num_ceps, features["enhanced"]) if variances else None

    from gsplit_enhance.evaluation.spectrograms import draw_spectrograms  # matplotlib is slow to import

    title = to_bytes(key).decode(errors="replace")
    with open_output(png) as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw_spectrograms(options, features, uncertainty, title).savefig(stream, format="png")


def _read(rspecifier: str, key: str, dim: int, means: np.ndarray | None = None) -> np.ndarray:
    """One entry: features, or the variances of `means`."""
    table: TableLookup[np.ndarray] = TableLookup(rspecifier)
    with table:
        matrix = table[key]
    with concerning(f"{table.name}: key {key}"):
        if means is None:
            check_features(matrix, dim=dim)
        else:
            check_features(means, matrix)
    return matrix
