"""Read WAV, FLAC and SPHERE audio from files, pipes and Kaldi's WAV archives.

    recording = read_audio("a.flac")          # or "sph2pipe -f wav a.sph |"
    samples = recording.channel(0)[:]         # an array on the 16-bit scale, whatever the sample format

Audio that is incomplete raises `InputError`. A long recording stays on disk and is decoded as it is sliced.
"""

import mmap
import os
import re
from collections.abc import Sequence
from io import BufferedReader
from typing import IO, NamedTuple

import numpy as np
import soundfile

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.kaldi.streams import decode_input
from gsplit_enhance.kaldi.wav_header import (
    MAX_DATA_BYTES,
    WAV_MAGIC,
    WavHeader,
    check_tail,
    read_wav_header,
    skip_trailing_chunks,
)

MAX_SAMPLES = (1 << 31) - 1  # in each channel: 37 hours at 16 kHz
FULL_SCALE = 32768

_VALUES_IN_MEMORY = 1 << 21
_BYTES_IN_MEMORY = 1 << 22
_UNKNOWN_LENGTH = (1 << 63) - 1
_OTHER_MAGIC = (b"fLaC", b"ID3", b"NIST")
_SPHERE_HEADER_BYTES = 1024
_TAIL_BYTES = 4096


class Recording(NamedTuple):
    """Slicing a channel gives int16 for 16-bit audio, and float32 on the same scale for any other."""

    rate: int
    channels: Sequence[Signal]

    @property
    def duration(self) -> float:
        """In seconds."""
        return len(self.channels[0]) / self.rate

    def channel(self, index: int) -> Signal:
        if not 0 <= index < len(self.channels):
            raise InputError(
                f"there is no channel {index}: the audio has {len(self.channels)}, counted from 0"
            )
        return self.channels[index]


def read_audio(name: str) -> Recording:
    """Read a file, `-` or `command |`."""
    return decode_input(name, decode_audio_file)


def decode_audio_file(stream: BufferedReader) -> Recording:
    """Decode a stream that holds one recording and nothing else."""
    if not stream.seekable() or stream.tell():
        with _copy_to_scratch(stream) as scratch, open(scratch.fileno(), "rb", closefd=False) as copy:
            copy.seek(0)
            return decode_audio_file(copy)
    start = stream.peek(1)[:_SPHERE_HEADER_BYTES]
    if start.startswith(WAV_MAGIC):
        return _decode_wav_file(stream)
    if not start.startswith(_OTHER_MAGIC):
        found = repr(start[:12]) if start else "no data"
        raise InputError(f"expected WAV, FLAC or SPHERE audio, found {found}; convert others with a pipe")
    if start.startswith(b"NIST") and b"shorten" in start:
        raise InputError("this SPHERE file is compressed with shorten; read it with 'sph2pipe -f wav FILE |'")
    recording = _decode(stream)
    promised = re.search(rb"\nsample_count -i (\d{1,18})", start) if start.startswith(b"NIST") else None
    if promised:
        _check_complete(len(recording.channels[0]), int(promised[1]), "samples")
    return recording


def decode_wav_entry(stream: BufferedReader) -> Recording:
    """Decode one entry of a WAV archive, and leave the stream at the next key."""
    header = read_wav_header(stream)
    recording = _decode_copy(stream, header)
    if header.data_bytes is not None:
        skip_trailing_chunks(stream, header, header.data_bytes)
    return recording


def _decode_wav_file(stream: BufferedReader) -> Recording:
    header = read_wav_header(stream)
    if header.data_bytes is None:
        return _decode_copy(stream, header)
    present = os.fstat(stream.fileno()).st_size - header.data_start
    _check_complete(present, header.data_bytes, "bytes of samples")
    if present > header.data_bytes:
        check_tail(os.pread(stream.fileno(), _TAIL_BYTES, header.data_start + header.data_bytes))
    return _decode(stream)


def _decode_copy(stream: BufferedReader, header: WavHeader) -> Recording:
    """Decode the samples that come next in `stream`, behind a header that tells their true length."""
    placeholder = header.rebuilt(0)
    with _copy_to_scratch(stream, header.data_bytes or MAX_DATA_BYTES + 1, placeholder) as scratch:
        present = scratch.tell() - len(placeholder)
        if header.data_bytes is not None:
            _check_complete(present, header.data_bytes, "bytes of samples")
        else:
            with mmap.mmap(scratch.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(b"WAVEfmt ", len(placeholder)) >= 0:
                    raise InputError("the WAV header gives no length, yet another WAV follows it")
        os.pwrite(scratch.fileno(), header.rebuilt(present), 0)
        return _decode(scratch)


def _copy_to_scratch(stream: BufferedReader, limit: int = _UNKNOWN_LENGTH, prefix: bytes = b"") -> IO[bytes]:
    """A nameless file for libsndfile, which has to seek: in memory if it is small, else in TMPDIR."""
    block = stream.read(min(limit, _BYTES_IN_MEMORY))
    if len(block) < _BYTES_IN_MEMORY and hasattr(os, "memfd_create"):
        scratch: IO[bytes] = os.fdopen(os.memfd_create("audio"), "w+b")
    else:
        import tempfile  # slow to import

        scratch = tempfile.TemporaryFile()  # noqa: SIM115
    scratch.write(prefix)
    while block:
        limit -= scratch.write(block)
        block = stream.read(min(limit, _BYTES_IN_MEMORY))
    scratch.flush()
    return scratch


def _check_complete(present: int, promised: int, unit: str) -> None:
    if present < promised:
        raise InputError(f"the audio is truncated: its header promises {promised} {unit}, found {present}")


def _decode(file: IO[bytes]) -> Recording:
    sound = _Sound(file)
    length = sound.frames
    if length == _UNKNOWN_LENGTH:  # FLAC that was written to a pipe
        length = sum(iter(lambda: len(sound.next_samples(sound.block_length)), 0))
        sound = _Sound(file)
    if length > MAX_SAMPLES:
        raise InputError(f"{length} samples are past the limit of {MAX_SAMPLES}")
    if length > sound.block_length and sound.can_seek:
        return Recording(sound.samplerate, [_StoredChannel(sound, i, length) for i in range(sound.channels)])
    with sound:
        samples = sound.next_samples(length)
    _check_complete(len(samples), length, "samples")
    return Recording(sound.samplerate, list(samples.T))


class _Sound(soundfile.SoundFile):
    """A sound file for reading. It has a descriptor of its own, and so can outlive `file`."""

    def __init__(self, file: IO[bytes]) -> None:
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        try:
            super().__init__(os.dup(file.fileno()))
        except soundfile.LibsndfileError as error:
            raise InputError(f"cannot decode the audio: {error.error_string}") from None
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


class _StoredChannel:
    """One channel of a recording that is too long to hold in memory."""

    def __init__(self, sound: _Sound, channel: int, length: int) -> None:
        self._sound, self._channel, self._length = sound, channel, length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> np.ndarray:
        start, stop, step = span.indices(self._length)
        count = max(stop - start, 0)
        samples = self._sound.next_samples(count, start if count else None)
        _check_complete(start + len(samples), stop, "samples or more")
        return samples[::step, self._channel]
