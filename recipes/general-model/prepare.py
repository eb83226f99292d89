"""Usage: prepare.py SOURCES OUT

Choose the general model's training audio from the folders that `run.sh` fetched, and write it as 16 kHz WAV
files with one `wav.scp` for each table: OUT/{transcribed,readers,volunteers,digits,noise}.
"""

import hashlib
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from audio import RATE, Recording, is_clean, read, read_g722, trimmed, write_table

from gsplit_enhance.corpus.strings import join_words

# The benchmarks' speakers.
SET_ASIDE = {"26", "27", "118", "226", "460", "1737", "1970", "3664", "5789", "6848"}
FIRST_FSDD_TAKE = 15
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
AUDIO_SUFFIXES = {".flac", ".g722", ".mp3", ".ogg", ".wav"}
NOT_SPEECH = re.compile("silence|beep|tone|monkeys")


def whole(paths: Iterable[Path]) -> Iterator[Recording]:
    for path in paths:
        by_speaker = path.parents[1].name in ("arctic", "an4_clstk")
        yield f"{path.parent.name}-{path.stem.split('-')[0]}" if by_speaker else path.stem, read(path)


def clean(recordings: Iterable[Recording]) -> Iterator[Recording]:
    return ((key, samples) for key, samples in recordings if is_clean(samples))


def audio_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in AUDIO_SUFFIXES and path.is_file())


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


def studio_speech(sources: Path) -> Iterator[Recording]:
    """Few voices speak here, so each gives only a part of what it has."""
    yield from whole(audio_files(sources / "festvox-ru")[::4])
    for key, samples in whole(audio_files(sources / "vctk")[::2]):
        yield key, trimmed(samples, 0.3)
    for language in sorted((sources / "prompts").iterdir()):
        paths = [
            path for path in audio_files(language) if not NOT_SPEECH.search(path.parent.name + path.stem)
        ]
        for path, samples in zip(paths, read_g722(paths), strict=True):
            if 2 * RATE < len(samples) < 20 * RATE:
                yield f"prompt-{language.name}-{path.parent.name}-{path.stem}", samples


def commands(sources: Path) -> Iterator[Recording]:
    paths = audio_files(sources / "commands") + audio_files(sources / "wake-words")[::3]
    for key, samples in clean((f"command-{number:04}", read(path)) for number, path in enumerate(paths)):
        yield key, trimmed(samples, 0.4)


def strings(speaker: str, words: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[Recording]:
    """Strings of 3 to 7 words, in which each word comes up about twice."""
    order = np.concatenate([rng.permutation(len(words)) for _ in range(2)])
    while len(order) >= 3:
        chosen, order = np.split(order, [rng.integers(3, 8)])
        yield f"{speaker}-{len(order):04}", join_words([words[i] for i in chosen], RATE, rng) / 32768


def digits(sources: Path) -> Iterator[Recording]:
    rng = np.random.default_rng(0)
    takes = [(path, *path.stem.split("_")[1:]) for path in audio_files(sources / "fsdd")]
    for speaker in sorted({name for _, name, _ in takes}):
        paths = [path for path, name, take in takes if name == speaker and int(take) >= FIRST_FSDD_TAKE]
        yield from strings(f"fsdd-{speaker}", [read(path) for path in paths], rng)
    for language in sorted((sources / "prompts").iterdir()):
        paths = [path for path in audio_files(language) if path.parent.name in ("digits", "letters")]
        yield from strings(f"spelt-{language.name}", [trimmed(word, 0.03) for word in read_g722(paths)], rng)


def excerpts(folder: Path, seconds: int, shortest: float = 0) -> Iterator[Recording]:
    """The start of each distinct recording in the sources under a folder."""
    for source in sorted(folder.iterdir()):
        distinct = {hashlib.sha256(path.read_bytes()).digest(): path for path in audio_files(source)}
        for number, path in enumerate(distinct.values()):
            samples = read(path, seconds)
            if len(samples) >= shortest * RATE:
                yield f"{source.name}-{number:03}-{path.stem.replace(' ', '_')}", samples


def ambience(sources: Path) -> Iterator[Recording]:
    return chain(excerpts(sources / "noise", 120, shortest=2.5), excerpts(sources / "music", 40))


def main(sources: Path, out: Path) -> None:
    transcribed = librispeech(sources / "mini-librispeech")
    write_table(out / "transcribed", whole(transcribed))
    keys = {path.stem for path in transcribed}
    lines = [line for path in (sources / "mini-librispeech").rglob("*.trans.txt") for line in path.open()]
    (out / "transcribed" / "text").write_text("".join(sorted(x for x in lines if x.split()[0] in keys)))

    many = [path for path in librispeech(sources / "librispeech") if path.stem not in keys]
    arctic = sorted((sources / "arctic").rglob("*.wav"))[::4]
    write_table(out / "readers", chain(whole(many + arctic + an4(sources / "an4")), studio_speech(sources)))
    volunteers = [*(sources / "common-voice").rglob("*.mp3"), *(sources / "speechocean").rglob("*.WAV")]
    write_table(out / "volunteers", chain(clean(whole(sorted(volunteers))), commands(sources)))
    write_table(out / "digits", digits(sources))

    clips = esc10(sources / "esc10") + audio_files(sources / "ms-snsd")
    write_table(out / "noise", chain(whole(clips), ambience(sources)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
