"""Where a WAV's samples are, and whether they are all there.

soundfile decodes the samples, but it reads a truncated file without complaint, takes a length of 0 at its
word, and cannot tell where an archive's entry ends.
"""

import re
import struct
from io import BufferedReader
from typing import NamedTuple

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.streams import read_exactly

WAV_MAGIC = (b"RIFF", b"RIFX")
MAX_METADATA_BYTES = 1 << 26
MAX_DATA_BYTES = (1 << 32) - (1 << 17)

_CHUNK_HEADER_BYTES = 8
_TAG = re.compile(rb"(?!RIF[FX])[ -~]{4}|ID3|TAG")


class WavHeader(NamedTuple):
    magic: bytes
    format_chunk: bytes
    data_start: int
    data_bytes: int | None  # None: the writer did not know, so read to the end
    file_bytes: int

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
        raise InputError(f"expected a WAV header, found {start!r}")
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


def check_tail(tail: bytes) -> None:
    """Only metadata or padding may follow the samples of a whole file."""
    if tail.strip(b"\0\r\n") and not _TAG.match(tail.removeprefix(b"\0")):
        raise InputError(
            "more audio follows the length given in the WAV header: "
            "the recording was not closed properly, or two files were joined"
        )


def _size_format(magic: bytes) -> str:
    return "<I" if magic == b"RIFF" else ">I"


def _skip_padding(stream: BufferedReader, size: int) -> int:
    """A chunk of odd size should be followed by a NUL, which some writers leave out."""
    return len(stream.read(1)) if size % 2 and stream.peek(1)[:1] == b"\0" else 0
