"""The public sources, as WORK/recordings/{fsdd,an4,librispeech,noise,rooms}: FLAC files and transcripts."""

import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile
from scipy.io import loadmat
from scipy.signal import resample_poly

from benchmarks.accuracy.work import CHECKOUT, once, run, write_lines
from gsplit_enhance.kaldi.text import read_text_table

HERE = Path(__file__).parent
RATE = 16000
PEAK = 0.9
NOISE_SECONDS = 60
NOISE_FILES = {"cafe": "coffee-shop", "street": "city"} | {
    name: name for name in ("train", "rain", "wind", "waves", "boat")
}
ROOM_FILES = {
    "dev-lecture": "lecture_1_1_1",
    "dev-meeting": "meeting_1_1_2",
    "dev-office": "office_1_1_3",
    "test-lecture": "lecture_0_1_2",
    "test-meeting": "meeting_0_1_4",
    "test-office": "office_0_1_2",
    "test-stairway": "stairway_0_1_2_90",
}
SAMPLES_BEFORE_DIRECT_SOUND = 16
DEV_UTTERANCES_PER_SPEAKER = 8


def recordings(work: Path, name: str) -> Path:
    """Downloaded and converted on first use."""

    def make(out: Path) -> None:
        fetch = CHECKOUT / "recipes/lib/fetch_sources.sh"
        run(out, "{} {} . {}", fetch, HERE / "sources.txt", name)
        _CONVERTERS[name](out / name, out)
        shutil.rmtree(out / name)

    return once(work / "recordings" / name, make)


def _to_flac(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    soundfile.write(target, *soundfile.read(source, dtype="int16"))


def _write_normalised(path: Path, samples: np.ndarray, subtype: str) -> None:
    soundfile.write(path, samples * (PEAK / np.abs(samples).max()), RATE, subtype)


def _fsdd(source: Path, out: Path) -> None:
    for path in source.glob("recordings/*.wav"):
        _to_flac(path, out / f"{path.stem}.flac")


def _an4(source: Path, out: Path) -> None:
    for part, folder in (("train", "an4_clstk"), ("test", "an4test_clstk")):
        lines = []
        for line in (source / f"etc/an4_{part}.transcription").read_text().splitlines():
            *words, name = re.sub(r"</?s>|[()]", "", line).split()
            sentence, speaker, _ = name.split("-")
            key = f"{speaker}-{sentence}"
            _to_flac(source / "wav" / folder / speaker / f"{name}.wav", out / part / f"{key}.flac")
            lines.append(" ".join([key, *words]))
        write_lines(out / f"{part}.text", sorted(lines))
    spellings = re.sub(r"\(\d\)", "", (source / "etc/an4.dic").read_text()).splitlines()
    write_lines(out / "lexicon.txt", (" ".join(line.split()) for line in spellings))


def _librispeech(source: Path, out: Path) -> None:
    """Dev is other utterances by the test speakers. The remaining speakers train the judges."""
    said = {
        key: text for path in source.rglob("*.trans.txt") for key, text in read_text_table(str(path)).items()
    }
    files = {path.stem: path for path in source.rglob("*.flac")}
    test = (HERE / "read_test.txt").read_text().split()
    others = defaultdict(list)
    for key in sorted(files.keys() - set(test)):
        others[key.partition("-")[0]].append(key)
    dev = []
    for speaker in {key.partition("-")[0] for key in test}:
        keys = others.pop(speaker)
        dev += keys[:: max(1, len(keys) // DEV_UTTERANCES_PER_SPEAKER)][:DEV_UTTERANCES_PER_SPEAKER]
    train = [key for keys in others.values() for key in keys]
    for part, keys in {"train": train, "dev": dev, "test": test}.items():
        (out / part).mkdir()
        for key in keys:
            files[key].rename(out / part / f"{key}.flac")
        write_lines(out / f"{part}.text", (f"{key} {said[key]}" for key in sorted(keys)))


def _noise(source: Path, out: Path) -> None:
    for name, stem in NOISE_FILES.items():
        channels, rate = soundfile.read(source / f"data/resources/sounds/{stem}.ogg", always_2d=True)
        samples = resample_poly(channels.mean(axis=1), RATE, rate)
        _write_normalised(out / f"{name}.flac", samples[: NOISE_SECONDS * RATE], "PCM_16")


def _rooms(source: Path, out: Path) -> None:
    for name, stem in ROOM_FILES.items():
        response = resample_poly(
            loadmat(source / f"data/air_binaural_{stem}.mat")["h_air"].ravel(), RATE, 48000
        )
        start = np.abs(response).argmax() - SAMPLES_BEFORE_DIRECT_SOUND
        _write_normalised(out / f"{name}.flac", response[start : start + RATE], "PCM_24")


_CONVERTERS = {"fsdd": _fsdd, "an4": _an4, "librispeech": _librispeech, "noise": _noise, "rooms": _rooms}
