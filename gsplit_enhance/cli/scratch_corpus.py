"""A table of audio copied to plain WAV files, so that it can be read often, and by any recogniser."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import soundfile

from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.errors import InputError
from gsplit_enhance.evaluation.subjects import Utterance
from gsplit_enhance.kaldi.audio import Recording
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.tables import TableWriter
from gsplit_enhance.kaldi.text import read_text_table, to_bytes

MAX_SECONDS = 1200


class ScratchCorpus(Mapping[str, Utterance]):
    """The first channel of each utterance that `accept` does not refuse with an `InputError`."""

    def __init__(self, audio: AudioReader, folder: Path, accept: Callable[[Utterance], object]) -> None:
        self._folder = folder
        self._names: dict[str, str] = {}
        (folder / "given").mkdir(parents=True)

        def copy(key: str, recording: Recording) -> None:
            if recording.duration > MAX_SECONDS:
                raise InputError(f"it is longer than the limit of {MAX_SECONDS} s; cut it up")
            utterance = Utterance(
                key, to_16_bits(recording.channel(0)[:].astype(np.float32))[0], recording.rate
            )
            accept(utterance)
            self._names[key] = name = f"{len(self._names)}.wav"
            soundfile.write(folder / "given" / name, utterance.samples, utterance.rate)

        process_utterances(audio, copy)

    def __getitem__(self, key: str) -> Utterance:
        return Utterance(key, *soundfile.read(self._folder / "given" / self._names[key], dtype="int16"))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def recognise_audio(self, command: str, samples_of: Callable[[Utterance], np.ndarray]) -> dict[str, str]:
        with (listing := self._folder / "wav.scp").open("wb") as lines:
            for key, utterance in self.items():
                soundfile.write(
                    path := self._folder / self._names[key], samples_of(utterance), utterance.rate
                )
                lines.write(to_bytes(f"{key} {path}\n"))
        return self._recognise(command, listing)

    def recognise_features(
        self, command: str, features_of: Callable[[Utterance], np.ndarray]
    ) -> dict[str, str]:
        with TableWriter(f"ark:{(archive := self._folder / 'feats.ark')}") as writer:
            for key, utterance in self.items():
                writer.write(key, features_of(utterance))
        return self._recognise(command, archive)

    def _recognise(self, command: str, given: Path) -> dict[str, str]:
        heard = read_text_table(f"bash -o pipefail -c {shlex.quote(command)} <{shlex.quote(str(given))} |")
        if strangers := [key for key in heard if key not in self._names]:
            raise InputError(
                f"the recogniser must print lines of KEY WORDS..., but {strangers[0][:80]!r} is no key"
            )
        if not heard:
            raise InputError("the recogniser printed nothing; it must print lines of KEY WORDS...")
        return heard
