"""What is being compared: a front end makes features or audio from a `wav.scp`."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import click
import soundfile

from benchmarks.accuracy import peers
from benchmarks.accuracy.corpus import Corpus
from benchmarks.accuracy.work import cached, cpu_seconds, product_code, run, write_lines
from gsplit_enhance import Model, builtin, load_model
from gsplit_enhance.enhance.presets import PRESETS
from gsplit_enhance.kaldi.text import read_text_table
from gsplit_enhance.steps.fingerprint import fingerprint


class Output(NamedTuple):
    """An archive of features or a `wav.scp`, and the CPU seconds that it took."""

    table: Path
    seconds: float
    variances: Path | None = None


def _list_audio(wav_scp: Path, out: Path) -> None:
    write_lines(out / "wav.scp", (f"{key} {out / key}.wav" for key in read_text_table(str(wav_scp))))


def mfcc(work: Path, wav_scp: Path, config: Path, *options: str) -> Output:
    def make(out: Path) -> None:
        run(out, "compute-mfcc --config={} {} scp:{} ark:feats.ark", config, list(options), wav_scp)

    folder = cached(work, "mfcc", make, fingerprint(wav_scp, options), config, product_code())
    return Output(folder / "feats.ark", cpu_seconds(folder))


class Plain:
    """No enhancement. A subclass gives None for what it cannot make."""

    def __init__(self, corpus: Corpus, name: str, options: list[str]) -> None:
        self.corpus, self.work, self.name, self.options = corpus, corpus.work, name, options

    def audio(self, wav_scp: Path) -> Output | None:
        return Output(wav_scp, 0)

    def features(self, wav_scp: Path, config: Path) -> Output:
        return mfcc(self.work, wav_scp, config, *self.options)


class Denoiser(Plain):
    """A peer, or a folder of the audio that one made. `--strength=0.7` mixes 30% of the input back."""

    def audio(self, wav_scp: Path) -> Output:
        denoised = self._denoised(wav_scp)
        if not self.options:
            return denoised
        try:
            (strength,) = (float(option.removeprefix("--strength=")) for option in self.options)
        except ValueError:
            raise click.ClickException(f"{self.name} takes no option but --strength=NUMBER") from None

        def make(out: Path) -> None:
            _list_audio(wav_scp, out)
            outputs = read_text_table(str(denoised.table))
            for key, path in read_text_table(str(wav_scp)).items():
                heard, rate = soundfile.read(path)
                mixed = strength * soundfile.read(outputs[key])[0] + (1 - strength) * heard
                soundfile.write(out / f"{key}.wav", mixed, rate, "PCM_16")

        inputs = fingerprint(wav_scp, self.options), fingerprint(denoised.table, [])
        return denoised._replace(table=cached(self.work, "mixed", make, *inputs) / "wav.scp")

    def _denoised(self, wav_scp: Path) -> Output:
        if self.name not in peers.PEERS:
            listed = Path(self.name).resolve() / "wav.scp"
            if missing := read_text_table(str(wav_scp)).keys() - read_text_table(str(listed)).keys():
                raise click.ClickException(f"{listed} lacks the key {min(missing)}")
            return Output(listed, 0)

        def make(out: Path) -> None:
            run(Path.cwd(), "{}", [sys.executable, peers.__file__, self.name, wav_scp, out])

        folder = cached(self.work, self.name, make, fingerprint(wav_scp, []), Path(peers.__file__))
        return Output(folder / "wav.scp", cpu_seconds(folder))

    def features(self, wav_scp: Path, config: Path) -> Output:
        """Denoisers turn pauses into digital silence, which ruins recognition unless it is dithered."""
        denoised = self.audio(wav_scp)
        return mfcc(self.work, denoised.table, config, "--dither=1")._replace(seconds=denoised.seconds)


class Spectral(Plain):
    """A model that enhances audio. The options go to `enhance-audio` or `compute-mfcc`."""

    def audio(self, wav_scp: Path) -> Output:
        def make(out: Path) -> None:
            _list_audio(wav_scp, out)
            run(out, "enhance-audio {} {} scp:{} scp:wav.scp", self.options, self.name, wav_scp)

        folder = cached(
            self.work, "audio", make, fingerprint(wav_scp, [self.name, *self.options]), product_code()
        )
        return Output(folder / "wav.scp", cpu_seconds(folder))

    def features(self, wav_scp: Path, config: Path) -> Output:
        options = f"--enhance={self.name}", "--write-variances=ark:vars.ark", *self.options
        made = mfcc(self.work, wav_scp, config, *options)
        return made._replace(variances=made.table.with_name("vars.ark"))


class Cepstral(Plain):
    """A model that enhances features, or a preset to train one. The options go to `enhance-features`."""

    def audio(self, wav_scp: Path) -> None:
        return None

    def model(self, config: Path) -> Path:
        if self.name not in PRESETS:
            return Path(builtin.resolve(self.name, ".mdl"))

        def make(out: Path) -> None:
            run(out, "train-slds --preset={} --mfcc-config={} ark:{} model", self.name, config, clean)

        clean = mfcc(self.work, self.corpus.train / "wav.scp", config).table
        return cached(self.work, self.name, make, clean, config, product_code()) / "model"

    def features(self, wav_scp: Path, config: Path) -> Output:
        def make(out: Path) -> None:
            template = "enhance-features --write-variances=ark:vars.ark {} {} ark:{} ark:feats.ark"
            run(out, template, self.options, model, noisy)

        model, noisy = self.model(config), mfcc(self.work, wav_scp, config).table
        folder = cached(self.work, "enhanced", make, model, noisy, self.options, product_code())
        return Output(folder / "feats.ark", cpu_seconds(folder), folder / "vars.ark")


def front_end(corpus: Corpus, description: str) -> Plain:
    """From a name and its options, as in "builtin:general --strength=0.5"."""
    name, *options = shlex.split(description) or [""]
    if name == "none":
        return Plain(corpus, name, options)
    if name in PRESETS:
        return Cepstral(corpus, name, options)
    if name in peers.PEERS or Path(name).is_dir():
        return Denoiser(corpus, name, options)
    path = Path(builtin.resolve(name, ".mdl")).resolve()
    if not path.exists():
        raise click.ClickException(f"{name} is not a model, a preset, a peer or a folder; see --help")
    return (Cepstral if isinstance(load_model(path), Model) else Spectral)(corpus, str(path), options)
