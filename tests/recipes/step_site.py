"""A recipe's folder with a small data directory, for the tests of the steps."""

import soundfile

from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech
from gsplit_enhance.kaldi.tables import TableReader


class Site:
    def __init__(self, sh, folder):
        self._sh, self.folder = sh, folder

    def __truediv__(self, name):
        return self.folder / name

    def run(self, command):
        return self._sh(f"set -e; {command}", self.folder).stderr

    def refusal(self, command):
        done = self._sh(command, self.folder, check=False)
        assert done.returncode, done.stderr
        return done.stderr

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(text)

    def record(self, name, seed, seconds=1.0, rate=8000):
        speech = synthetic_speech(seed, rate)[: int(seconds * rate)]
        noise = synthetic_noise("pink", seed, rate)[: len(speech)]
        soundfile.write(self / name, to_16_bits(speech + noise * (200 / noise.std()))[0], rate, format="WAV")

    def data_dir(self, count=2, entry="{}", rate=8000):
        """`data`, with the utterances s0-0, s1-1, s0-2 and so on, in 0.wav, 1.wav, 2.wav."""
        keys = {number: f"s{number % 2}-{number}" for number in sorted(range(count), key=lambda n: n % 2)}
        for number in keys:
            self.record(f"{number}.wav", number, rate=rate)
        self.write("data/wav.scp", "".join(f"{key} {entry.format(f'{n}.wav')}\n" for n, key in keys.items()))
        self.write("data/utt2spk", "".join(f"{key} {key[:2]}\n" for key in keys.values()))

    def table(self, name):
        return dict(TableReader(f"scp:{self / name}"))
