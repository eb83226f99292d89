"""A cepstral model on the same speech again, changed as real recordings differ from Aurora's.

Each variant gives enhanced features with the frames of the ordinary one, or of the segment.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import numpy as np
import soundfile
from scipy import signal

from benchmarks.accuracy.corpus import condition_of, recording_of
from benchmarks.accuracy.front_ends import Cepstral, Output, Plain
from benchmarks.accuracy.work import cached, cpu_seconds, product_code
from gsplit_enhance import Enhancer, MfccOptions, compute_mfcc, load_model
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.kaldi.tables import TableWriter
from gsplit_enhance.kaldi.text import read_text_table
from gsplit_enhance.steps.fingerprint import fingerprint

Features = Iterator[tuple[str, np.ndarray]]
SPEECH_RANGE_DB = 30
LONG_SECONDS = 600
UTTERANCES_PER_NOISE = 8
SILENT_FRAMES = 50


class Recordings:
    def __init__(self, wav_scp: Path, options: MfccOptions, enhancer: Enhancer) -> None:
        self.options, self.enhancer, self.shift = options, enhancer, options.shift_samples
        paths = read_text_table(str(wav_scp))
        self.audio = {
            key: soundfile.read(path, dtype="int16")[0].astype(float) for key, path in paths.items()
        }

    def _features(self, samples: np.ndarray, enhance: bool = True) -> np.ndarray:
        features = compute_mfcc(samples.round(), self.options)
        return self.enhancer.enhance(features).means if enhance else features

    def _clean_powers(self, key: str) -> np.ndarray:
        clean = self.audio[f"clean-{recording_of(key)}"]
        band = signal.butter(2, 300, "highpass", fs=self.options.sample_frequency, output="sos")
        frames = signal.sosfilt(band, clean)[: len(clean) // self.shift * self.shift].reshape(-1, self.shift)
        return np.convolve((frames**2).mean(axis=1), np.ones(3), "same")

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> Features:
        return ((key, self._features(change(samples))) for key, samples in self.audio.items())

    def telephone(self, samples: np.ndarray) -> np.ndarray:
        band = signal.butter(4, [300, 3400], "bandpass", fs=self.options.sample_frequency, output="sos")
        return signal.sosfilt(band, samples)

    def segmented(self, when: str) -> Features:
        """Cut to the speech "before" enhancing, "after" it, or "without" it."""
        for key, samples in self.audio.items():
            powers = self._clean_powers(key)
            first, last = np.flatnonzero(powers > powers.max() * 10 ** (-SPEECH_RANGE_DB / 10))[[0, -1]]
            if when == "after":
                yield key, self._features(samples)[first : last + 1]
            else:
                segment = samples[first * self.shift : last * self.shift + self.options.frame_samples]
                yield key, self._features(segment, enhance=when == "before")

    def with_digital_silence(self) -> Features:
        """Zeros at both ends and at the quietest point of the middle third. Their frames are not scored."""
        for key, samples in self.audio.items():
            powers, frames = self._clean_powers(key), len(self._features(samples, enhance=False))
            third = len(powers) // 3
            middle = third + int(powers[third : 2 * third].argmin())
            zeros = np.zeros(SILENT_FRAMES * self.shift)
            head, tail = np.split(samples, [middle * self.shift])
            rows = np.arange(frames)
            enhanced = self._features(np.concatenate([zeros, head, zeros, tail, zeros]))
            yield key, enhanced[rows + SILENT_FRAMES * (1 + (rows >= middle - 1))]

    def in_long_recordings(self) -> Features:
        """Utterances end to end, with another noise and SNR after every few, and cut apart once enhanced."""
        by_condition = defaultdict(list)
        for key in self.audio:
            by_condition[condition_of(key)].append(key)
        step = UTTERANCES_PER_NOISE
        runs = [keys[i : i + step] for keys in by_condition.values() for i in range(0, len(keys), step)]
        order = [key for index in np.random.default_rng(0).permutation(len(runs)) for key in runs[index]]
        count = round(sum(map(len, self.audio.values())) / self.options.sample_frequency / LONG_SECONDS)
        found = {}
        for keys in np.array_split(order, max(1, count)):
            pieces = [self.audio[key][: len(self.audio[key]) // self.shift * self.shift] for key in keys]
            starts = np.cumsum([len(piece) // self.shift for piece in pieces])[:-1]
            enhanced = np.split(self._features(np.concatenate(pieces)), starts)
            found |= {key: rows[:-2] for key, rows in zip(keys, enhanced, strict=True)}
        return ((key, found[key]) for key in self.audio)


VARIANTS: dict[str, Callable[[Recordings], Features]] = {
    "ordinary": lambda heard: heard.changed(lambda x: x),
    "louder": lambda heard: heard.changed(lambda x: 10 * x),
    "quieter": lambda heard: heard.changed(lambda x: x / 10),
    "telephone": lambda heard: heard.changed(heard.telephone),
    "tilted-up": lambda heard: heard.changed(lambda x: signal.lfilter([1, -0.9], 1, x)),
    "tilted-down": lambda heard: heard.changed(lambda x: signal.lfilter([1], [1, -0.9], x)),
    "digital-silence": Recordings.with_digital_silence,
    "ten-minutes": Recordings.in_long_recordings,
    "cut-before": lambda heard: heard.segmented("before"),
    "cut-after": lambda heard: heard.segmented("after"),
    "cut-unenhanced": lambda heard: heard.segmented("without"),
}


def variant_features(subject: Plain, variant: str, wav_scp: Path, config: Path) -> Output:
    """The subject's options are `Enhancer`'s keywords here, which include some that no command takes."""
    if not isinstance(subject, Cepstral):
        raise click.UsageError(
            f"--variant is for models that enhance features, and {subject.name} is not one"
        )

    def make(out: Path) -> None:
        pairs = (option.removeprefix("--").partition("=") for option in subject.options)
        try:
            settings = {name.replace("-", "_"): json.loads(value) for name, _, value in pairs}
            enhancer = Enhancer(load_model(model), **settings)
        except (TypeError, json.JSONDecodeError) as error:
            raise click.UsageError(f"--variant takes options as --SETTING=NUMBER: {error}") from None
        heard = Recordings(wav_scp, read_mfcc_config(str(config)), enhancer)
        with TableWriter(f"ark:{out}/feats.ark") as writer:
            for key, features in VARIANTS[variant](heard):
                writer.write(key, features)

    model = subject.model(config)
    folder = cached(
        subject.work, variant, make, fingerprint(wav_scp, subject.options), model, config, product_code()
    )
    return Output(folder / "feats.ark", cpu_seconds(folder))
