"""Building the corpora, as Kaldi data directories: a clean `train`, and a noisy `dev` and `test`.

A dev or test key is CONDITION-ID, where CONDITION is `clean`, `room` or NOISE_SNR. The published figures
depend on every random draw here, so none of this calls the product's own mixing, which is free to change.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, fftconvolve, resample_poly, sosfilt

from benchmarks.accuracy.work import write_lines

Utterance = tuple[str, list[str], np.ndarray]
Recordings = Callable[[str], Path]
"""Gives a folder of `downloads.py` by its name."""

RATES = {"read": 16000, "digits": 8000, "an4": 16000}
NOISES = {"dev": ("wind", "waves", "boat"), "test": ("train", "cafe", "street", "rain")}
SNRS = (20, 15, 10, 5, 0)
ROOM_SNR = 15
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TAKES = {"test": range(10), "dev": range(10, 15), "train": range(15, 50)}


def build_corpus(name: str, recordings: Recordings, out: Path) -> None:
    """The small vocabularies also get the `lexicon.txt` and `mfcc.conf` from which their judge is trained."""
    rate = RATES[name]
    for seed, part in enumerate(("train", "dev", "test")):
        rng = np.random.default_rng(seed)
        noises = {noise: _read_noise(recordings("noise"), noise, rate) for noise in NOISES.get(part, ())}
        if name == "read":
            utterances = _transcribed(recordings("librispeech"), part)
            if noises:
                rooms = [soundfile.read(path)[0] for path in sorted(recordings("rooms").glob(f"{part}-*"))]
                utterances = _in_turns(utterances, noises, rooms, rate, rng)
        else:
            utterances = (
                _digit_strings(recordings("fsdd"), part, rng)
                if name == "digits"
                else _an4(recordings("an4"), part)
            )
            if noises:
                utterances = _in_every_noise(list(utterances), noises, rate, rng)
        _write_data_dir(out / part, utterances, rate)
    if name != "read":
        whole_words = "".join(f"{word} {word}\n" for word in DIGITS)
        lexicon = whole_words if name == "digits" else (recordings("an4") / "lexicon.txt").read_text()
        (out / "lexicon.txt").write_text(lexicon)
        options = (
            f"--sample-frequency={rate} --use-energy=false --window-type=hamming --low-freq=64 --dither=0"
        )
        write_lines(out / "mfcc.conf", options.split())


def _read(path: Path) -> np.ndarray:
    return soundfile.read(path, dtype="int16")[0].astype(float)


def _read_noise(folder: Path, name: str, rate: int) -> np.ndarray:
    path = folder / f"{name}.flac"
    noise = resample_poly(_read(path), rate, soundfile.info(path).samplerate)
    return sosfilt(butter(2, 100, "highpass", fs=rate, output="sos"), noise)


def _transcribed(folder: Path, part: str) -> Iterator[Utterance]:
    for key, *words in map(str.split, (folder / f"{part}.text").read_text().splitlines()):
        yield key, words, _read(folder / part / f"{key}.flac")


def _digit_strings(folder: Path, part: str, rng: np.random.Generator) -> Iterator[Utterance]:
    """1 to 7 digits by one speaker, over a floor 45 dB down."""
    for speaker in sorted({path.stem.split("_")[1] for path in folder.glob("*.flac")}):
        pool = [(digit, take) for digit in range(10) for take in TAKES[part]]
        pool, count = [pool[index] for index in rng.permutation(len(pool))], 0
        while pool:
            length = rng.integers(1, 8)
            chosen, pool = pool[:length], pool[length:]
            level = 1000 * 10 ** (rng.uniform(-3, 3) / 20)
            pieces = [np.zeros(rng.integers(2000, 3200))]
            for digit, take in chosen:
                word = _read(folder / f"{digit}_{speaker}_{take}.flac")
                word -= word.mean()
                pieces += [word * level / word.std(), np.zeros(rng.integers(0, 800))]
            samples = np.concatenate([*pieces, np.zeros(rng.integers(2000, 3200))])
            samples += rng.normal(0, level * 10 ** (-45 / 20), len(samples))
            count += 1
            yield f"{speaker}-{count:03}", [DIGITS[digit] for digit, _ in chosen], samples


def _an4(folder: Path, part: str) -> Iterator[Utterance]:
    """AN4's own test set; every tenth training speaker is set aside as dev."""
    utterances = list(_transcribed(folder, "test" if part == "test" else "train"))
    dev_speakers = sorted({key.partition("-")[0] for key, _, _ in utterances})[::10]
    for key, words, samples in utterances:
        if part == "test" or (key.partition("-")[0] in dev_speakers) == (part == "dev"):
            yield key, words, samples - samples.mean()


def add_noise(
    speech: np.ndarray, noise: np.ndarray, snr: float, rate: int, rng: np.random.Generator
) -> np.ndarray:
    """The SNR is the active speech's power over the noise's, both from 300 to 3400 Hz."""
    band, hop = butter(4, [300, 3400], "bandpass", fs=rate, output="sos"), rate // 50
    stretch = np.take(noise, rng.integers(len(noise)) + np.arange(len(speech)), mode="wrap")
    power = (sosfilt(band, speech)[: len(speech) // hop * hop].reshape(-1, hop) ** 2).mean(axis=1)
    active = power[power > power.max() * 1e-3].mean()
    return speech + stretch * np.sqrt(active / sosfilt(band, stretch).var() / 10 ** (snr / 10))


def _in_every_noise(
    clean: list[Utterance], noises: dict[str, np.ndarray], rate: int, rng: np.random.Generator
) -> Iterator[Utterance]:
    yield from ((f"clean-{key}", words, samples) for key, words, samples in clean)
    for name, noise in noises.items():
        for snr in SNRS:
            for key, words, samples in clean:
                yield f"{name}_{snr}-{key}", words, add_noise(samples, noise, snr, rate, rng)


def _in_turns(
    clean: Iterable[Utterance],
    noises: dict[str, np.ndarray],
    rooms: list[np.ndarray],
    rate: int,
    rng: np.random.Generator,
) -> Iterator[Utterance]:
    """Each utterance clean, once at each SNR from 15 dB down with the noises taking turns, and in a room."""
    names = list(noises)
    for index, (key, words, speech) in enumerate(clean):
        yield f"clean-{key}", words, speech
        for turn, snr in enumerate(SNRS[1:], index):
            name = names[turn % len(names)]
            yield f"{name}_{snr}-{key}", words, add_noise(speech, noises[name], snr, rate, rng)
        heard = fftconvolve(speech, rooms[index % len(rooms)])[: len(speech)]
        heard *= speech.std() / heard.std()
        noise = noises[names[index // len(rooms) % len(names)]]
        yield f"room-{key}", words, add_noise(heard, noise, ROOM_SNR, rate, rng)


def _write_data_dir(folder: Path, utterances: Iterable[Utterance], rate: int) -> None:
    (folder / "wav").mkdir(parents=True)
    rows = []
    for key, words, samples in utterances:
        path = folder / "wav" / f"{key}.wav"
        soundfile.write(path, (samples * min(1, 32767 / np.abs(samples).max())).round().astype("int16"), rate)
        rows.append((key, path, " ".join(words), key.rpartition("-")[0]))
    for column, name in enumerate(("wav.scp", "text", "utt2spk"), 1):
        write_lines(folder / name, (f"{row[0]} {row[column]}" for row in sorted(rows)))
