"""Train the band network that builtin:8k, builtin:16k and builtin:hires share."""

from pathlib import Path

import click

from gsplit_enhance.cli.command import (
    kaldi_command,
    threads_option,
)  # first, so that NumPy keeps to one thread

# isort: split
from gsplit_enhance.cli.model_files import open_model_output, read_spectral_model
from gsplit_enhance.cli.train_enhancer import collect_recordings
from gsplit_enhance.training.band_run import train_band_graph
from gsplit_enhance.training.descent import Schedule
from gsplit_enhance.training.run import Material
from gsplit_enhance.training.sources import MAX_HOURS

TABLES = ("transcribed", "readers", "volunteers", "digits", "noise")
BATCH_SIZE, PEAK_RATE = 10, 2e-3


@kaldi_command("builtin-bands")
@click.option("--steps", type=click.IntRange(1), default=300, help="Training steps.")
@threads_option(default=2)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("graph_out")
def main(steps: int, num_threads: int, data: Path, graph_out: str) -> None:
    """Make the band network from builtin:general, on that model's audio in DATA, in 8 CPU minutes.

    It needs the extra `train`.

    \b
    The shipped one comes from:
      recipes/general-model/run.sh --work work --stop-stage 2
      python recipes/builtin-priors/train_bands.py work/data gsplit_enhance/builtin/bands.onnx
    """
    with open_model_output(graph_out) as stream:
        *speech, noise = (
            collect_recordings(f"scp:{data / name}/wav.scp", MAX_HOURS).split() for name in TABLES
        )
        start, schedule = (
            read_spectral_model("builtin:general"),
            Schedule(steps, BATCH_SIZE, PEAK_RATE, seed=0),
        )
        stream.write(train_band_graph(Material(speech, noise), start, schedule, num_threads))


if __name__ == "__main__":
    main()
