"""Usage: prepare.py SOURCES OUT

Choose the general model's training audio from the folders that `run.sh` fetched, and write it as 16 kHz WAV
files with one `wav.scp` for each table: OUT/{transcribed,readers,volunteers,noise}.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

RATE = 16000
# The benchmarks' speakers.
SET_ASIDE = {"26", "27", "118", "226", "460", "1737", "1970", "3664", "5789", "6848"}
# Recordists of the benchmarks' noises, whose clips in ESC-10 could share their recordings; and one licence.
BARRED_CREDITS = (
    "alex36917",
    "Falcet",
    "felix.blume",
    "gezortenplotz",
    "Luftrum",
    "SDLx",
    "*stephan*",
    "Sampling+",
)
QUIET_PAUSES_DB = 36


def read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample_poly(samples[:, 0], RATE, rate)


def is_clean(samples: np.ndarray) -> bool:
    """Whether the pauses lie far below the speech, without being gated to digital silence."""
    power = np.diff(samples)[: (len(samples) - 1) // 400 * 400].reshape(-1, 400).var(axis=1)
    pause, speech = np.quantile(power, [0.12, 0.95])
    return pause > 0 and QUIET_PAUSES_DB < 10 * np.log10(speech / pause) < 65


def write_table(folder: Path, paths: Iterable[Path], only_clean: bool = False) -> None:
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    lines, length = [], 0
    for path in paths:
        samples = read(path)
        if only_clean and not is_clean(samples):
            continue
        by_speaker = path.parents[1].name in ("arctic", "an4_clstk")
        key = f"{path.parent.name}-{path.stem.split('-')[0]}" if by_speaker else path.stem
        target = (folder / "wav" / f"{key}.wav").resolve()
        soundfile.write(target, samples / max(1, np.abs(samples).max()), RATE, "PCM_16")
        lines.append(f"{key} {target}\n")
        length += len(samples)
    (folder / "wav.scp").write_text("".join(sorted(lines)))
    print(f"{folder}: {len(lines)} recordings, {length / RATE / 3600:.2f} hours", flush=True)


def librispeech(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.rglob("*.flac")) if path.stem.split("-")[0] not in SET_ASIDE]


def an4(folder: Path) -> list[Path]:
    """The training set, less every tenth speaker: those are the benchmark's dev set."""
    speakers = sorted((folder / "wav/an4_clstk").iterdir())
    return [path for number, speaker in enumerate(speakers) if number % 10 for path in speaker.glob("*.wav")]


def esc10(folder: Path) -> list[Path]:
    credits = (folder / "README.md").read_text().splitlines()
    barred = "".join(line for line in credits if any(name in line for name in BARRED_CREDITS))
    return [path for path in sorted(folder.rglob("*.ogg")) if f"[{path.name}]" not in barred]


def main(sources: Path, out: Path) -> None:
    transcribed = librispeech(sources / "mini-librispeech")
    write_table(out / "transcribed", transcribed)
    keys = {path.stem for path in transcribed}
    lines = [line for path in (sources / "mini-librispeech").rglob("*.trans.txt") for line in path.open()]
    (out / "transcribed" / "text").write_text("".join(sorted(x for x in lines if x.split()[0] in keys)))

    write_table(out / "noise", esc10(sources / "esc10") + sorted((sources / "ms-snsd").rglob("*.wav")))
    many = [path for path in librispeech(sources / "librispeech") if path.stem not in keys]
    arctic = sorted((sources / "arctic").rglob("*.wav"))[::4]
    write_table(out / "readers", many + arctic + an4(sources / "an4"))
    volunteers = [*(sources / "common-voice").rglob("*.mp3"), *(sources / "speechocean").rglob("*.WAV")]
    write_table(out / "volunteers", sorted(volunteers), only_clean=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
