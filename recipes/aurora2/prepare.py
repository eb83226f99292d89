"""Turn a corpus in Aurora 2's layout into Kaldi data directories."""

import logging
from collections.abc import Mapping
from pathlib import Path

import click
import soundfile

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus import aurora
from gsplit_enhance.kaldi.data_dir import DataDir

logger = logging.getLogger("gsplit_enhance")


@kaldi_command("prepare")
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets")
@click.argument("work", type=click.Path(path_type=Path))
def main(corpus: Path, sets: str, work: Path) -> None:
    """Write WORK/data/{train,test}, and the audio as WAV files under WORK/wav. SETS is A, AB and so on."""
    # Every folder and name is checked before any audio is read.
    train = {"": aurora.find_training_set(corpus)}
    test = {f"{name}-": found for s in sets for name, found in aurora.find_test_set(corpus, s).items()}
    convert(train, work / "wav/train").write(work / "data/train")
    convert(test, work / "wav/test").write(work / "data/test")


def convert(folders: Mapping[str, list[aurora.Recording]], audio_dir: Path) -> DataDir:
    """`folders` holds each folder's recordings under the prefix for their keys."""
    tables: dict[str, dict[str, str]] = {"wav.scp": {}, "text": {}, "utt2spk": {}}
    orders = set()
    audio_dir.mkdir(parents=True, exist_ok=True)
    for prefix, recordings in folders.items():
        orders.add(order := aurora.detect_byte_order(recordings))
        for recording, samples in zip(recordings, aurora.read_samples(recordings, order), strict=True):
            key = prefix + recording.name
            path = audio_dir / f"{key}.wav"
            with path.open("wb") as stream:
                soundfile.write(stream, samples, aurora.SAMPLE_RATE, format="WAV")
            tables["wav.scp"][key] = str(path)
            tables["text"][key] = " ".join(recording.words)
            tables["utt2spk"][key] = prefix + recording.speaker
    logger.info("%s: %d files, %s-endian", audio_dir.name, len(tables["text"]), "- and ".join(sorted(orders)))
    return DataDir(tables)


if __name__ == "__main__":
    main()
