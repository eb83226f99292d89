"""Where a WAV's samples are, and whether they are all there.

soundfile decodes the samples, but it reads a truncated file without complaint, takes a length of 0 at its
word, and cannot tell where an archive's entry ends.
"""

import os
import re
import struct
from io import BufferedReader
from itertools import chain
from typing import NamedTuple

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.mistakes import advice_on_recording
from gsplit_enhance.kaldi.streams import read_exactly

WAV_MAGIC = (b"RIFF", b"RIFX")
MAX_METADATA_BYTES = 1 << 26
MAX_DATA_BYTES = (1 << 32) - (1 << 17)

_CHUNK_HEADER_BYTES = 8
_TAG = re.compile(rb"(?!RIF[FX])[ -~]{4}|ID3|TAG")
_FOREIGN_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|TAG.{125}\Z", re.S)
_TAIL_BYTES = 1 << 16


class WavHeader(NamedTuple):
    magic: bytes
    format_chunk: bytes
    data_start: int
    data_bytes: int | None  # None: the writer did not know, so read to the end
    file_bytes: int

    @property
    def bytes_per_second(self) -> int:
        return self._format_field(8, 4)

    @property
    def block_bytes(self) -> int:
        """One sample of every channel, or one block of a codec."""
        return self._format_field(12, 2)

    def _format_field(self, start: int, size: int) -> int:
        return int.from_bytes(self.format_chunk[start:][:size], "little" if self.magic == b"RIFF" else "big")

    def rebuilt(self, data_bytes: int) -> bytes:
        """A header with no other chunks, for this many bytes of samples."""
        if data_bytes > MAX_DATA_BYTES:
            raise InputError("the audio is past WAV's limit of 4 GB; use FLAC or shorter recordings")
        size = struct.Struct(_size_format(self.magic)).pack
        padded = self.format_chunk + bytes(len(self.format_chunk) % 2)
        chunks = b"WAVEfmt " + size(len(padded)) + padded + b"data" + size(data_bytes)
        return self.magic + size(len(chunks) + data_bytes) + chunks


def read_wav_header(stream: BufferedReader) -> WavHeader:
    """Read up to the first sample."""
    start = read_exactly(stream, 12)
    magic = start[:4]
    if magic not in WAV_MAGIC or start[8:] != b"WAVE":
        raise InputError(f"expected a WAV header, found {start!r}{advice_on_recording(start)}")
    size_format = _size_format(magic)
    (riff_bytes,) = struct.unpack(size_format, start[4:8])
    format_chunk, position = b"", len(start)
    while True:
        chunk_header = read_exactly(stream, _CHUNK_HEADER_BYTES)
        tag, (size,) = chunk_header[:4], struct.unpack(size_format, chunk_header[4:])
        position += _CHUNK_HEADER_BYTES
        if tag == b"data":
            break
        if not _TAG.match(tag) or position + size > MAX_METADATA_BYTES or (tag == b"fmt " and size >> 16):
            raise InputError(f"the WAV header is corrupt: a chunk {tag!r} of {size} bytes")
        chunk = read_exactly(stream, size)
        position += size + _skip_padding(stream, size)
        if tag == b"fmt ":
            format_chunk = chunk
    if not format_chunk:
        raise InputError("the WAV header is corrupt: no format chunk before the samples")
    # What programs write to a pipe: SoX, LAME and arecord each claim about 2 GB.
    is_unknown = {size, riff_bytes} & {0, 0xFFFFFFFF} or 0x7FFF0000 <= size <= 0x80000000
    return WavHeader(magic, format_chunk, position, None if is_unknown else size, riff_bytes + 8)


def skip_trailing_chunks(stream: BufferedReader, header: WavHeader, data_bytes: int) -> None:
    """Move from the end of the samples to the archive's next key."""
    remaining = header.file_bytes - header.data_start - data_bytes - _skip_padding(stream, data_bytes)
    while remaining >= _CHUNK_HEADER_BYTES and stream.peek(1):
        (size,) = struct.unpack(_size_format(header.magic), read_exactly(stream, _CHUNK_HEADER_BYTES)[4:])
        remaining -= _CHUNK_HEADER_BYTES + size
        if remaining < 0 or size > MAX_METADATA_BYTES:
            raise InputError("the WAV header's lengths disagree, so the end of the entry cannot be found")
        read_exactly(stream, size)
        remaining -= _skip_padding(stream, size)


def has_audio_after(file: BufferedReader, header: WavHeader, end: int) -> bool:
    """Whether a whole file holds more than metadata or padding past the `end` that its header gives."""
    file_bytes = os.fstat(file.fileno()).st_size
    blocks = (os.pread(file.fileno(), _TAIL_BYTES, start) for start in range(end, file_bytes, _TAIL_BYTES))
    tail = next(blocks, b"").removeprefix(b"\0")
    if _FOREIGN_TAG.match(tail):
        return False
    if len(tail) >= _CHUNK_HEADER_BYTES and _TAG.match(tail):
        # Loud samples can spell a tag, so a chunk must also fit in the file or in its declared length.
        (size,) = struct.unpack_from(_size_format(header.magic), tail, 4)
        return end + _CHUNK_HEADER_BYTES + size > max(file_bytes, header.file_bytes)
    return any(block.strip(b"\0\r\n") for block in chain([tail], blocks))


def _size_format(magic: bytes) -> str:
    return "<I" if magic == b"RIFF" else ">I"


def _skip_padding(stream: BufferedReader, size: int) -> int:
    """A chunk of odd size should be followed by a NUL, which some writers leave out."""
    return len(stream.read(1)) if size % 2 and stream.peek(1)[:1] == b"\0" else 0
