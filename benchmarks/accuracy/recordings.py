"""The test set again, as real recordings differ from Aurora's.

Each case returns enhanced features with the frames of the ordinary case, or of the segment.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from judge import Corpus
from scipy import signal

from gsplit_enhance import Enhancer, compute_mfcc, load_model
from gsplit_enhance.kaldi.text import read_text_table

Features = Iterator[tuple[str, np.ndarray]]
SPEECH_RANGE_DB = 30
LONG_SECONDS = 600
UTTERANCES_PER_NOISE = 8
SILENT_FRAMES = 50


class Recordings:
    def __init__(self, corpus: Corpus, model: Path) -> None:
        loaded = load_model(model)
        self.options, self.enhancer = loaded.front_end, Enhancer(loaded)
        paths = read_text_table(str(corpus.folder / corpus.part / "wav.scp"))
        self.audio = {
            key: soundfile.read(path, dtype="int16")[0].astype(float) for key, path in paths.items()
        }
        self.shift = self.options.shift_samples

    def _features(self, samples: np.ndarray, enhance: bool = True) -> np.ndarray:
        features = compute_mfcc(samples.round(), self.options)
        return self.enhancer.enhance(features).means if enhance else features

    def _clean_powers(self, key: str) -> np.ndarray:
        clean = self.audio["clean-" + key.partition("-")[2]]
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
            zeros, (head, tail) = (
                np.zeros(SILENT_FRAMES * self.shift),
                np.split(samples, [middle * self.shift]),
            )
            rows = np.arange(frames)
            enhanced = self._features(np.concatenate([zeros, head, zeros, tail, zeros]))
            yield key, enhanced[rows + SILENT_FRAMES * (1 + (rows >= middle - 1))]

    def in_long_recordings(self) -> Features:
        """Utterances end to end, with another noise and SNR after every few, and cut apart once enhanced."""
        by_condition = defaultdict(list)
        for key in self.audio:
            by_condition[key.partition("-")[0]].append(key)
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

    def cases(self) -> dict[str, Callable[[], Features]]:
        return {
            "ordinary": lambda: self.changed(lambda x: x),
            "20 dB louder": lambda: self.changed(lambda x: 10 * x),
            "20 dB quieter": lambda: self.changed(lambda x: x / 10),
            "telephone band": lambda: self.changed(self.telephone),
            "tilted up, 1 − 0.9/z": lambda: self.changed(lambda x: signal.lfilter([1, -0.9], 1, x)),
            "tilted down, 1/(1 − 0.9/z)": lambda: self.changed(lambda x: signal.lfilter([1], [1, -0.9], x)),
            "digital silence": self.with_digital_silence,
            "ten-minute recordings": self.in_long_recordings,
            "no pause at the ends": lambda: self.segmented("before"),
            "the same, cut after enhancing": lambda: self.segmented("after"),
            "the same, not enhanced": lambda: self.segmented("without"),
        }
