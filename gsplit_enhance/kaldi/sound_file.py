"""Decode samples with libsndfile, from a file whose container has been checked."""

import os
from io import BufferedReader
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import soundfile

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import FULL_SCALE, Signal

MAX_SAMPLES = (1 << 31) - 1  # in each channel: 37 hours at 16 kHz
UNKNOWN_LENGTH = (1 << 63) - 1
CONVERSION_ADVICE = "convert it with a pipe such as 'ffmpeg -v error -i FILE -f wav - |'"

_VALUES_IN_MEMORY = 1 << 21
_BLOCK_BYTES = 1 << 16


class Sound(soundfile.SoundFile):
    """A sound file for reading. It has a descriptor of its own, and so can outlive `file`."""

    def __init__(self, file: IO[bytes], **raw_layout: Any) -> None:
        if file.seekable():
            os.lseek(file.fileno(), 0, os.SEEK_SET)
        try:
            super().__init__(os.dup(file.fileno()), **raw_layout)
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise InputError(f"cannot decode the audio: {cause}; if it plays, {CONVERSION_ADVICE}") from None
        self.can_seek = super().seekable()
        self.block_length = _VALUES_IN_MEMORY // self.channels

    def seekable(self) -> bool:
        """Stops soundfile from seeking around each read, which fails on a FLAC of unknown length."""
        return False

    def flush(self) -> None:
        """soundfile would ask the disk to synchronise on closing, although nothing was written."""

    def next_samples(self, count: int, start: int | None = None) -> np.ndarray:
        """Up to `count` rows of (samples, channels)."""
        dtype = "int16" if self.subtype == "PCM_16" else "float32"
        samples = np.empty((count, self.channels), dtype)
        try:
            if start is not None:
                self.seek(start)
            samples = samples[: self.buffer_read_into(samples, dtype)]
        except soundfile.LibsndfileError as error:
            raise InputError(f"the audio is truncated or corrupt: {error.error_string}") from None
        if dtype == "float32":
            if not np.abs(samples).max(initial=0) < np.finfo(np.float32).max / FULL_SCALE:
                raise InputError("the audio contains NaN or infinity")
            samples *= FULL_SCALE
        return samples

    def signals(self) -> list[Signal]:
        """Every channel: an array if the recording is short, else decoded as it is sliced."""
        length = self.frames
        _check_limit(length)
        if length > self.block_length and self.can_seek:
            return [_StoredChannel(self, channel, length) for channel in range(self.channels)]
        with self:
            samples = self.next_samples(length)
        check_complete(len(samples), length, "samples")
        return list(samples.T)

    def unpacked(self) -> Sound:
        """The same audio decoded into TMPDIR, for codecs that cannot tell their length or seek exactly."""
        with self, TemporaryFile() as scratch:
            length = 0
            while len(block := self.next_samples(self.block_length)):
                length += len(block)
                _check_limit(length)
                scratch.write((block if block.dtype == np.int16 else block / FULL_SCALE).tobytes())
            if self.frames != UNKNOWN_LENGTH:
                check_complete(length, self.frames, "samples")
            scratch.flush()
            subtype = "PCM_16" if block.dtype == np.int16 else "FLOAT"
            return Sound(
                scratch, samplerate=self.samplerate, channels=self.channels, format="RAW", subtype=subtype
            )


class _StoredChannel:
    """One channel of a recording that is too long to hold in memory."""

    def __init__(self, sound: Sound, channel: int, length: int) -> None:
        self._sound, self._channel, self._length = sound, channel, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, step = span.indices(self._length)
        count = max(stop - start, 0)
        samples = self._sound.next_samples(count, start if count else None)
        check_complete(start + len(samples), stop, "samples or more")
        return samples[::step, self._channel]


def check_complete(present: int, promised: int, unit: str) -> None:
    if present < promised:
        raise InputError(f"the audio is truncated: its header promises {promised} {unit}, found {present}")


def _check_limit(length: int) -> None:
    if length > MAX_SAMPLES:
        raise InputError(f"{length} samples are past the limit of {MAX_SAMPLES}")


def contains(file: IO[bytes], marker: bytes, start: int) -> bool:
    """Search a block at a time, since a mapped file would count as memory in use."""
    offsets = range(start, os.fstat(file.fileno()).st_size, _BLOCK_BYTES)
    return any(marker in os.pread(file.fileno(), _BLOCK_BYTES + len(marker), offset) for offset in offsets)


def copy_to_scratch(stream: BufferedReader, limit: int = UNKNOWN_LENGTH, prefix: bytes = b"") -> IO[bytes]:
    """A nameless file in TMPDIR for libsndfile, which has to seek."""
    scratch = TemporaryFile()  # noqa: SIM115
    scratch.write(prefix)
    while block := stream.read(min(limit, _BLOCK_BYTES)):
        limit -= scratch.write(block)
    scratch.flush()
    return scratch
