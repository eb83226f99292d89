"""The merge-data-dir command."""

import io
import logging
from collections import defaultdict
from pathlib import Path

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.data_dir import COMPANIONS, DataDir
from gsplit_enhance.kaldi.matrices import encode_matrix
from gsplit_enhance.kaldi.tables import TableReader, TableWriter
from gsplit_enhance.kaldi.text import read_text_table

logger = logging.getLogger(__name__)

MAX_MISSING_SHARE = 0.05  # as in Kaldi's make_mfcc.sh
Folder = click.Path(exists=True, file_okay=False, path_type=Path)


@kaldi_command("merge-data-dir")
@click.option(
    "--mfcc-config", type=click.Path(dir_okay=False, path_type=Path), help="Keep as conf/mfcc.conf."
)
@click.argument("data_dir", type=Folder)
@click.argument("parts_dir", type=Folder)
@click.argument("out_dir", type=click.Path(file_okay=False, path_type=Path))
def main(mfcc_config: Path | None, data_dir: Path, parts_dir: Path, out_dir: Path) -> None:
    """Write OUT_DIR as DATA_DIR with the features that jobs have made, and a new cmvn.scp.

    The jobs leave new_feats.scp, and perhaps new_vars.scp, in each part made by split-data-dir. Up to 5% of
    the utterances may be absent; they are then dropped from every table. OUT_DIR's tables are replaced.

    \b
    Example:
      merge-data-dir data/test exp/parts data/test_enhanced
    """
    data_dir, parts_dir = data_dir.absolute(), parts_dir.absolute()
    data = DataDir.read(data_dir)
    parts = [parts_dir / str(n + 1) for n in range(int((parts_dir / "num_jobs").read_text()))]
    data.tables.pop("vars.scp", None)
    data.tables["feats.scp"] = _join_tables([part / "new_feats.scp" for part in parts])
    if (parts[0] / "new_vars.scp").exists():
        data.tables["vars.scp"] = _join_tables([part / "new_vars.scp" for part in parts])

    total = len(data.tables["utt2spk"])
    if missing := data.tables["utt2spk"].keys() - data.tables["feats.scp"].keys():
        message = f"{len(missing)} of {total} utterances have no features, among them {min(missing)}"
        if len(missing) > MAX_MISSING_SHARE * total:
            raise InputError(f"{message}. That is over {MAX_MISSING_SHARE:.0%}; see the jobs' logs.")
        logger.warning("%s. They are left out of %s.", message, out_dir)
    data = data.subset(data.tables["utt2spk"].keys() - missing)
    _add_statistics(data, parts_dir)

    companions = {name: (data_dir / name).read_bytes() for name in COMPANIONS if (data_dir / name).exists()}
    if mfcc_config:
        companions["conf/mfcc.conf"] = mfcc_config.read_bytes()
    data.write(out_dir, companions)


def _join_tables(paths: list[Path]) -> dict[str, str]:
    return {key: value for path in paths for key, value in read_text_table(str(path)).items()}


def _add_statistics(data: DataDir, archive_dir: Path) -> None:
    """Add utt2num_frames and cmvn.scp. Each speaker has the double matrix [[Σx, frames], [Σx², 0]]."""
    lengths = data.tables["utt2num_frames"] = {}
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
    archives: TableReader[np.ndarray] = TableReader(f"scp:{archive_dir}")
    for speaker, keys in data.speakers().items():
        for key in keys:
            features = archives.load(data.tables["feats.scp"][key])
            if isinstance(features, InputError):
                raise InputError(f"key {key}: {features}")
            values = features.astype(np.float64)
            lengths[key] = str(len(values))
            moments = np.stack([values.sum(axis=0), (values**2).sum(axis=0)])
            sums[speaker] = sums[speaker] + np.column_stack([moments, [len(values), 0]])
    archives.close()
    with TableWriter(f"ark,scp:{archive_dir}/cmvn.ark,{archive_dir}/cmvn.scp") as writer:
        for speaker, matrix in sums.items():
            encode_matrix(encoded := io.BytesIO(), matrix)
            writer.write(speaker, encoded.getvalue())
    data.tables["cmvn.scp"] = read_text_table(f"{archive_dir}/cmvn.scp")
