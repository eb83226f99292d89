"""Read audio from files, pipes and Kaldi's WAV archives.

    recording = read_audio("a.flac")          # or "sph2pipe -f wav a.sph |"
    samples = recording.channel(0)[:]         # an array on the 16-bit scale, whatever the sample format

Audio that is incomplete raises `InputError`. A long recording stays on disk and is decoded as it is sliced.
"""

import logging
import os
from collections.abc import Sequence
from io import BufferedReader
from typing import IO, NamedTuple

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.kaldi.containers import id3_tag_bytes, open_container
from gsplit_enhance.kaldi.mistakes import advice_on_recording
from gsplit_enhance.kaldi.sound_file import (
    CONVERSION_ADVICE,
    FULL_SCALE,
    MAX_SAMPLES,
    UNKNOWN_LENGTH,
    Sound,
    check_complete,
    contains,
    copy_to_scratch,
)
from gsplit_enhance.kaldi.specifiers import split_offset
from gsplit_enhance.kaldi.streams import decode_input
from gsplit_enhance.kaldi.wav_header import (
    MAX_DATA_BYTES,
    WAV_MAGIC,
    WavHeader,
    has_audio_after,
    read_wav_header,
    skip_trailing_chunks,
)

__all__ = ["FULL_SCALE", "MAX_SAMPLES", "Recording", "decode_audio_file", "decode_wav_entry", "read_audio"]

logger = logging.getLogger(__name__)

_HEADER_BYTES = 1024
_PLACEHOLDER_BYTES = 1 << 28
"""SoX scales its input's "unknown" length of 2 or 4 GB as it resamples, so a larger claim means nothing."""
_USUAL_OVERESTIMATE_SECONDS = 0.5
"""SoX's guess at an MP3's length is normally a few frames too long, which merits no warning."""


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
    """Read a file, `-`, `command |`, or an entry of a WAV archive as `file:offset`."""
    return decode_input(name, decode_audio_file if split_offset(name)[1] is None else decode_wav_entry)


def decode_audio_file(stream: BufferedReader) -> Recording:
    """Decode a stream that holds one recording and nothing else.

    A file must have the length in its header. A pipe is read to its end, since its writer may have guessed.
    """
    if stream.seekable() and not stream.tell():
        return _decode_file(stream, is_piped=False)
    return _decode_rest(stream, is_piped=not stream.seekable())


def decode_wav_entry(stream: BufferedReader) -> Recording:
    """Decode one entry of a WAV archive, and leave the stream at the next key."""
    header = read_wav_header(stream)
    recording = _decode_samples(stream, header)
    if header.data_bytes is not None:
        skip_trailing_chunks(stream, header, header.data_bytes)
    return recording


def _decode_rest(stream: BufferedReader, is_piped: bool) -> Recording:
    with copy_to_scratch(stream) as scratch, open(scratch.fileno(), "rb", closefd=False) as copy:
        copy.seek(0)
        return _decode_file(copy, is_piped)


def _decode_file(file: BufferedReader, is_piped: bool) -> Recording:
    start = file.peek(1)[:_HEADER_BYTES]
    if not start:
        raise InputError("expected audio, found no data")
    if tag_bytes := id3_tag_bytes(start):
        file.seek(tag_bytes)
        return _decode_rest(file, is_piped)
    if start.startswith(WAV_MAGIC):
        return _decode_wav_file(file, is_piped)
    if advice := advice_on_recording(start):
        raise InputError(f"expected audio, found {start[:12]!r}{advice}")
    return _recording(open_container(file, start, is_piped))


def _decode_wav_file(file: BufferedReader, is_piped: bool) -> Recording:
    header = read_wav_header(file)
    promised = header.data_bytes
    if promised is None:
        return _decode_samples(file, header)
    present = os.fstat(file.fileno()).st_size - header.data_start
    if present < promised:
        if not (is_piped and _are_whole_samples(present, header)):
            check_complete(present, promised, "bytes of samples")
        if present + _USUAL_OVERESTIMATE_SECONDS * header.bytes_per_second < promised < _PLACEHOLDER_BYTES:
            logger.warning("using the %d bytes of a piped WAV whose header promised %d", present, promised)
    elif present == promised or not has_audio_after(file, header, header.data_start + promised):
        return _decode_wav(file)
    elif not is_piped:
        raise InputError(
            "more audio follows the length given in the WAV header: "
            "the recording was not closed properly, or two files were joined"
        )
    return _decode_samples(file, header._replace(data_bytes=None))


def _are_whole_samples(size: int, header: WavHeader) -> bool:
    """An odd number of bytes is followed by one of padding."""
    odd_bytes = size % max(header.block_bytes, 1)
    return size > 0 and (odd_bytes == 0 or (odd_bytes == 1 and size % 2 == 0))


def _decode_samples(stream: BufferedReader, header: WavHeader) -> Recording:
    """Decode the samples that come next in `stream`, behind a header that tells their true length."""
    placeholder = header.rebuilt(0)
    with copy_to_scratch(stream, header.data_bytes or MAX_DATA_BYTES + 1, placeholder) as scratch:
        present = scratch.tell() - len(placeholder)
        if header.data_bytes is not None:
            check_complete(present, header.data_bytes, "bytes of samples")
        elif contains(scratch, b"WAVEfmt ", len(placeholder)):
            raise InputError("more audio follows: another WAV follows this one, as when files are joined")
        os.pwrite(scratch.fileno(), header.rebuilt(present), 0)
        return _decode_wav(scratch)


def _decode_wav(file: IO[bytes]) -> Recording:
    sound = Sound(file)
    if sound.subtype.startswith("MPEG"):
        raise InputError(f"this WAV holds MP3 data, whose length can only be estimated; {CONVERSION_ADVICE}")
    return _recording(sound)


def _recording(sound: Sound) -> Recording:
    if sound.frames == UNKNOWN_LENGTH:  # FLAC that was written to a pipe
        sound = sound.unpacked()
    return Recording(sound.samplerate, sound.signals())
