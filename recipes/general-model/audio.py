"""Read the sources' audio at 16 kHz, and write it as tables."""

import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

RATE = 16000
QUIET_PAUSES_DB = 36

Recording = tuple[str, np.ndarray]


def read(path: Path, seconds: int | None = None) -> np.ndarray:
    """The first channel, or its first so many seconds."""
    if path.suffix == ".g722":
        return read_g722([path])[0][: seconds and seconds * RATE]
    with soundfile.SoundFile(path) as file:
        samples = file.read(seconds * file.samplerate if seconds else -1, dtype="float32", always_2d=True)
        return resample_poly(samples[:, 0], RATE, file.samplerate)


def read_g722(paths: Sequence[Path]) -> list[np.ndarray]:
    """Decode the files as one stream, since starting FFmpeg takes longer than a prompt does."""
    coded = [path.read_bytes() for path in paths]
    command = ["ffmpeg", "-loglevel", "error", "-f", "g722", "-i", "-", "-f", "f32le", "-"]
    decoded = subprocess.run(command, input=b"".join(coded), stdout=subprocess.PIPE, check=True).stdout
    return np.split(np.frombuffer(decoded, "<f4"), np.cumsum([2 * len(data) for data in coded])[:-1])


def is_clean(samples: np.ndarray) -> bool:
    """Whether the pauses lie far below the speech, without being gated to digital silence."""
    power = np.diff(samples)[: (len(samples) - 1) // 400 * 400].reshape(-1, 400).var(axis=1)
    pause, speech = np.quantile(power, [0.12, 0.95])
    return pause > 0 and QUIET_PAUSES_DB < 10 * np.log10(speech / pause) < 65


def trimmed(samples: np.ndarray, margin: float = 0) -> np.ndarray:
    """Less the quiet at both ends, but for a margin in seconds."""
    loud = np.flatnonzero(np.abs(samples) >= 0.03 * np.abs(samples).max())
    return samples[max(0, loud[0] - round(margin * RATE)) : loud[-1] + 1 + round(margin * RATE)]


def write_table(folder: Path, recordings: Iterable[Recording]) -> None:
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    lines, length = [], 0
    for key, samples in recordings:
        target = (folder / "wav" / f"{key}.wav").resolve()
        soundfile.write(target, samples / max(1, np.abs(samples).max()), RATE, "PCM_16")
        lines.append(f"{key} {target}\n")
        length += len(samples)
    (folder / "wav.scp").write_text("".join(sorted(lines)))
    print(f"{folder}: {len(lines)} recordings, {length / RATE / 3600:.2f} hours", flush=True)
