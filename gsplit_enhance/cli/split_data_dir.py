"""The split-data-dir command."""

import logging
from pathlib import Path

import click

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.data_dir import DataDir, format_table
from gsplit_enhance.kaldi.output import open_output

logger = logging.getLogger(__name__)


@kaldi_command("split-data-dir")
@click.option("--per-utt", type=bool, default=False, help="Allow a speaker to span several parts.")
@click.argument("data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("num_jobs", type=click.IntRange(min=1))
@click.argument("parts_dir", type=click.Path(file_okay=False, path_type=Path))
def main(per_utt: bool, data_dir: Path, num_jobs: int, parts_dir: Path) -> None:
    """Check a data directory and split it into PARTS_DIR/1, PARTS_DIR/2 and so on, sorted and tidy.

    There are fewer parts than NUM_JOBS if the speakers run out. PARTS_DIR/num_jobs gets their number,
    and PARTS_DIR/text the whole transcript. The steps and recipes use this; see also merge-data-dir.

    \b
    Example:
      split-data-dir data/test 4 exp/parts
    """
    if (parts_dir / "utt2spk").exists():
        raise InputError(f"{parts_dir} is a data directory; give a new directory for the parts")
    data = DataDir.read(data_dir.absolute())
    count = 0
    for count, part in enumerate(data.split(num_jobs, per_utt), 1):
        part.write(parts_dir / str(count))
    if "text" in data.tables:
        with open_output(parts_dir.absolute() / "text") as stream:
            stream.write(format_table(data.subset(data.tables["utt2spk"]).tables["text"]))
    with open_output(parts_dir.absolute() / "num_jobs") as stream:
        stream.write(b"%d\n" % count)
    logger.debug("Split %d utterances into %d parts.", len(data.tables["utt2spk"]), count)
