"""A global uncertainty in proportion to a model's variances."""

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import encode_matrix
from gsplit_enhance.kaldi.output import open_output


@kaldi_command("mean_variance")
@click.option("--scale", default=1.0, help="Multiply by this.")
@click.argument("model")
@click.argument("vector")
def main(scale: float, model: str, vector: str) -> None:
    """Write the mean variance of MODEL's densities to VECTOR."""
    with open_output(vector) as stream:
        encode_matrix(stream, scale * read_gmm_model(model).mixtures.variances.mean(axis=0), text=True)


if __name__ == "__main__":
    main()
