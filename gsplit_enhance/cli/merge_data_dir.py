"""The merge-data-dir command."""

import io
import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.data_dir import COMPANIONS, DataDir
from gsplit_enhance.kaldi.matrices import decode_matrix, encode_matrix
from gsplit_enhance.kaldi.option_files import read_option_file
from gsplit_enhance.kaldi.tables import TableReader, TableWriter
from gsplit_enhance.kaldi.text import read_text_table
from gsplit_enhance.steps.cmvn_stats import Statistics, carry_over, mean_and_variance, statistics_of

logger = logging.getLogger(__name__)

MAX_MISSING_SHARE = 0.05  # as in Kaldi's make_mfcc.sh
Folder = click.Path(exists=True, file_okay=False, path_type=Path)
File = click.Path(dir_okay=False, path_type=Path)


@kaldi_command("merge-data-dir")
@click.option("--mfcc-config", type=File, help="Keep as conf/mfcc.conf.")
@click.option("--fbank-config", type=File, help="Keep as conf/fbank.conf.")
@click.option("--wav-scp", type=File, help="Replaces DATA_DIR's wav.scp. The parts then need no features.")
@click.option(
    "--cmvn",
    type=click.Choice(["follow", "keep", "recompute"]),
    default="follow",
    help="Make cmvn.scp as DATA_DIR's was made, keep that one, or use just each speaker's new features.",
)
@click.argument("data_dir", type=Folder)
@click.argument("parts_dir", type=Folder)
@click.argument("out_dir", type=click.Path(file_okay=False, path_type=Path))
def main(
    mfcc_config: Path | None,
    fbank_config: Path | None,
    wav_scp: Path | None,
    cmvn: str,
    data_dir: Path,
    parts_dir: Path,
    out_dir: Path,
) -> None:
    """Write OUT_DIR as DATA_DIR with the features that jobs have made, and a new cmvn.scp.

    The jobs leave new_feats.scp, and perhaps new_vars.scp, in each part made by split-data-dir. Up to 5% of
    the utterances may be absent; they are then dropped from every table. OUT_DIR's tables are replaced.

    \b
    Example:
      merge-data-dir data/test exp/parts data/test_enhanced
    """
    if mfcc_config and fbank_config:
        raise InputError("give --mfcc-config or --fbank-config, not both")
    data_dir, parts_dir = data_dir.absolute(), parts_dir.absolute()
    source = DataDir.read(data_dir)
    data = DataDir({n: t for n, t in source.tables.items() if n not in ("feats.scp", "vars.scp", "cmvn.scp")})
    parts = [parts_dir / str(n + 1) for n in range(int((parts_dir / "num_jobs").read_text()))]
    if wav_scp:
        data.tables["wav.scp"] = read_text_table(str(wav_scp))
    if not wav_scp or (parts[0] / "new_feats.scp").exists():
        data.tables["feats.scp"] = _join_tables([part / "new_feats.scp" for part in parts])
    if (parts[0] / "new_vars.scp").exists():
        data.tables["vars.scp"] = _join_tables([part / "new_vars.scp" for part in parts])
    data = _without_failures(data, out_dir)

    companions = {name: (data_dir / name).read_bytes() for name in COMPANIONS if (data_dir / name).exists()}
    if config := mfcc_config or fbank_config:
        companions = {name: content for name, content in companions.items() if not name.startswith("conf/")}
        companions["conf/mfcc.conf" if mfcc_config else "conf/fbank.conf"] = config.read_bytes()
        companions["frame_shift"] = b"%g\n" % _frame_shift(config)
    old_lengths = data.tables.pop("utt2num_frames", {})
    if "feats.scp" in data.tables:
        _add_statistics(data, source, cmvn, parts_dir)
    if not old_lengths.items() <= data.tables.get("utt2num_frames", {}).items():
        data.tables.pop("vad.scp", None)  # it has a value for each of the old frames
    data.write(out_dir, companions)
    for name in () if out_dir.samefile(data_dir) else set(COMPANIONS) - companions.keys():
        (out_dir / name).unlink(missing_ok=True)


def _join_tables(paths: list[Path]) -> dict[str, str]:
    return {key: value for path in paths for key, value in read_text_table(str(path)).items()}


def _without_failures(data: DataDir, out_dir: Path) -> DataDir:
    utterances, features, audio = (data.tables.get(name) for name in ("utt2spk", "feats.scp", "wav.scp"))
    assert utterances is not None
    missing = set() if features is None else utterances.keys() - features.keys()
    missing |= {key for key in utterances if audio is not None and data.recording_of(key) not in audio}
    if missing:
        lack = "audio" if features is None else "features"
        message = f"{len(missing)} of {len(utterances)} utterances have no {lack}, among them {min(missing)}"
        if len(missing) > MAX_MISSING_SHARE * len(utterances):
            raise InputError(f"{message}. That is over {MAX_MISSING_SHARE:.0%}; see the jobs' logs.")
        logger.warning("%s. They are left out of %s.", message, out_dir)
    return data.subset(utterances.keys() - missing)


def _frame_shift(config: Path) -> float:
    """In seconds."""
    milliseconds = dict(read_option_file(str(config))).get("frame-shift") or "10"
    try:
        return float(milliseconds) / 1000
    except ValueError:
        raise InputError(f"{config}: {milliseconds!r} is not a valid value for --frame-shift") from None


def _add_statistics(data: DataDir, source: DataDir, cmvn: str, archive_dir: Path) -> None:
    """Add utt2num_frames and cmvn.scp."""
    speakers, statistics = data.speakers(), Statistics()
    lengths = data.tables["utt2num_frames"] = {}
    for speaker, keys in speakers.items():
        for key, features in _load(data.tables["feats.scp"], keys):
            lengths[key] = str(len(features))
            statistics[speaker] = statistics.get(speaker, 0) + statistics_of(features)

    def old_statistics(speaker: str) -> np.ndarray | None:
        try:
            return np.sum(
                [statistics_of(m) for _, m in _load(source.tables["feats.scp"], speakers[speaker])], 0
            )
        except InputError, KeyError, ValueError:  # unreadable, absent, or of mixed sizes
            return None

    if cmvn == "keep":
        earlier = dict(_load_statistics(source, list(speakers)))
        if others := [
            speaker for speaker in speakers if earlier[speaker].shape[1] != statistics[speaker].shape[1]
        ]:
            raise InputError(
                f"cmvn.scp: key {others[0]}: it cannot be kept, as the new features have another size"
            )
        statistics = earlier
    elif cmvn == "follow" and "cmvn.scp" in source.tables:
        statistics = carry_over(_readable_statistics(source, list(speakers)), statistics, old_statistics)
    with TableWriter(f"ark,scp:{archive_dir}/cmvn.ark,{archive_dir}/cmvn.scp") as writer:
        for speaker, matrix in statistics.items():
            encode_matrix(encoded := io.BytesIO(), matrix)
            writer.write(speaker, encoded.getvalue())
    data.tables["cmvn.scp"] = read_text_table(f"{archive_dir}/cmvn.scp")


def _readable_statistics(source: DataDir, speakers: list[str]) -> Statistics:
    statistics, faults = Statistics(), []
    for speaker in speakers:
        try:
            statistics.update(_load_statistics(source, [speaker]))
        except InputError as error:
            faults.append(error)
    if faults:
        logger.warning("%s. The statistics of %d such speakers are recomputed.", faults[0], len(faults))
    return statistics


def _load_statistics(source: DataDir, speakers: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    with concerning("cmvn.scp"):
        for speaker, statistics in _load(source.tables.get("cmvn.scp", {}), speakers, np.float64):
            mean_and_variance(statistics)
            yield speaker, statistics


def _load(
    locations: Mapping[str, str], keys: list[str], dtype: type = np.float32
) -> Iterator[tuple[str, np.ndarray]]:
    with closing(TableReader("scp:table", partial(decode_matrix, dtype=dtype))) as archives:
        for key in keys:
            matrix = (
                archives.load(locations[key]) if key in locations else InputError("there is no such entry")
            )
            if isinstance(matrix, InputError):
                raise InputError(f"key {key}: {matrix}")
            yield key, matrix
