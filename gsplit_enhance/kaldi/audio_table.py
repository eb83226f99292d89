"""Tables of audio: a `wav.scp` or a WAV archive, whole or cut up by a `segments` file."""

import logging
import math
from collections.abc import Generator
from contextlib import closing

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.kaldi.audio import Recording, decode_audio_file, decode_wav_entry
from gsplit_enhance.kaldi.streams import BrokenTable
from gsplit_enhance.kaldi.tables import TableLookup, TableReader
from gsplit_enhance.kaldi.text import read_keyed_lines, to_bytes, to_text

logger = logging.getLogger(__name__)

# In seconds, as in Kaldi's extract-segments.
MIN_SEGMENT_LENGTH = 0.1
MAX_OVERSHOOT = 0.5

_Entries = Generator[tuple[str, Recording | InputError]]


class AudioReader(TableReader[Recording]):
    """The recordings of a table or, given a `segments` file, the utterances in them.

    Audio shorter than `min_duration` seconds is left out with a warning, and does not count as an error.
    """

    def __init__(self, rspecifier: str, segments: str | None = None, min_duration: float = 0.0) -> None:
        super().__init__(rspecifier, decode_wav_entry, decode_audio_file)
        self._rspecifier = rspecifier
        self._segments = segments
        self._min_duration = min_duration

    def connect(self) -> None:
        if not self._segments:  # with segments, the lookup in `_cut` opens the table
            super().connect()

    def entries(self) -> _Entries:
        with closing(self._cut(self._segments) if self._segments else super().entries()) as entries:
            for key, audio in entries:
                if isinstance(audio, Recording) and audio.duration < self._min_duration:
                    logger.warning("%s: key %s: left out: only %g s long", self.name, key, audio.duration)
                else:
                    yield key, audio

    def _cut(self, segments: str) -> _Entries:
        seen = set()
        with TableLookup(self._rspecifier, decode_wav_entry, decode_audio_file) as recordings:
            for number, key, fields in read_keyed_lines(segments):
                try:
                    if key in seen:
                        raise InputError("duplicate key")
                    seen.add(key)
                    name, start, end, channel = _parse_segment(fields)
                    utterance: Recording | InputError = _segment(recordings[name], start, end, channel)
                except BrokenTable:
                    raise
                except InputError as error:
                    utterance = InputError(f"{segments}, line {number}: {error}")
                yield key, utterance


def _parse_segment(fields: str) -> tuple[str, float, float, int | None]:
    try:
        name, start_text, end_text, *rest = to_bytes(fields).split()
        start, end = float(start_text), float(end_text)
        channel = int(b" ".join(rest)) if rest else None
    except ValueError:
        raise InputError(
            f"expected 'recording start end [channel]' after the key, found {fields[:80]!r}"
        ) from None
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise InputError(f"the segment from {start:g} to {end:g} s is empty or invalid")
    return to_text(name), start, end, channel


def _segment(recording: Recording, start: float, end: float, channel: int | None) -> Recording:
    duration = recording.duration
    if start > duration or end > duration + MAX_OVERSHOOT:
        raise InputError(
            f"the segment from {start:g} to {end:g} s is past the recording's end at {duration:g} s"
        )
    if end == -1 or end > duration:
        end = duration
    if end - start < MIN_SEGMENT_LENGTH - 1e-9:
        raise InputError(f"the segment lasts {end - start:g} s, less than {MIN_SEGMENT_LENGTH} s")
    first, last = (int(time * recording.rate + 0.5) for time in (start, end))
    channels = recording.channels if channel is None else [recording.channel(channel)]
    return Recording(recording.rate, [_Excerpt(signal, first, last) for signal in channels])


class _Excerpt:
    def __init__(self, signal: Signal, start: int, stop: int) -> None:
        self._signal = signal
        self._positions = range(start, stop)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, span: slice) -> np.ndarray:
        positions = self._positions[span]
        return self._signal[positions.start : positions.stop : positions.step]
