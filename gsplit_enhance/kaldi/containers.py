"""Open audio other than plain WAV, making sure that libsndfile will deliver all of it.

Left alone, it stops without complaint at a cut, at a join, or at its own estimate of an MP3's length.
"""

import os
import re
import subprocess
from typing import IO, cast

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.sound_file import CONVERSION_ADVICE, Sound, check_complete, contains

_JOINED = f"more audio follows the first recording, as when two files are joined; {CONVERSION_ADVICE}"
_WRONG_FILE_LENGTH = re.compile(r"^ *(?:FORM|riff|Riff size) : (-?\d+) \(should be (\d+)\)", re.M)
_AFTER_MPEG = re.compile(rb"APETAGEX|LYRICSBEGIN|(TAG.{125})?\0*\Z", re.S)
_TAIL_BYTES = 4096
_OGG_PAGE = b"OggS\0"
_OGG_FIRST_PAGE = _OGG_PAGE + b"\2"
_OGG_LAST_PAGE_FLAG = 4
_OGG_HEADER_BYTES = 27
_OGG_MAX_PAGE_BYTES = 65307
_FLAC_START = b'fLaC\0\0\0"'
_FLAC_LENGTH_AT = 21  # the low half of this byte and the next four
_FLAC_CHECKSUM = slice(26, 42)


def id3_tag_bytes(start: bytes) -> int:
    """The length of the tag that may come before audio of any format; 0 if there is none."""
    if not re.match(rb"ID3[\2-\4]..[\0-\x7f]{4}", start, re.S):
        return 0
    has_footer = start[5] & 0x10
    return (20 if has_footer else 10) + sum(byte << 7 * place for place, byte in enumerate(start[9:5:-1]))


def open_container(file: IO[bytes], start: bytes, is_piped: bool) -> Sound:
    """`start` is the file's first kilobyte. If `is_piped`, the file is our own copy of a pipe's data."""
    if start.startswith(b"NIST") and b"shorten" in start:
        raise InputError("this SPHERE file is compressed with shorten; read it with 'sph2pipe -f wav FILE |'")
    # A writer that could not go back to fill in the checksum has only guessed the length.
    if is_piped and start.startswith(b"fLaC") and start[_FLAC_CHECKSUM] == bytes(16):
        os.pwrite(file.fileno(), bytes([start[_FLAC_LENGTH_AT] & 0xF0, 0, 0, 0, 0]), _FLAC_LENGTH_AT)
    sound = Sound(file)
    match sound.format:
        case "FLAC":
            _check_single(file, _FLAC_START)  # its decoder notices a cut
        case "NIST":
            if not is_piped and (promised := re.search(rb"\nsample_count -i (\d{1,18})", start)):
                check_complete(sound.frames, int(promised[1]), "samples")
        case "AIFF" | "RF64" | "W64":
            if wrong := _WRONG_FILE_LENGTH.search(sound.extra_info):
                raise InputError(
                    f"the audio is truncated or unfinished: its header promises {wrong[1]} bytes, "
                    f"found {wrong[2]}; a command should write WAV"
                )
        case "OGG":
            _check_single(file, _OGG_FIRST_PAGE)
            _check_last_ogg_page(file)
            return sound.unpacked()
        case "MP3":
            return _unpack_mpeg(file)
        case other:
            raise InputError(f"{other} audio cannot be checked for missing samples; {CONVERSION_ADVICE}")
    return sound


def _check_single(file: IO[bytes], start_marker: bytes) -> None:
    if contains(file, start_marker, 1):
        raise InputError(_JOINED)


def _check_last_ogg_page(file: IO[bytes]) -> None:
    """A page is a header that ends with a count of segments, their sizes, and the segments."""
    size = os.fstat(file.fileno()).st_size
    tail = os.pread(file.fileno(), _OGG_MAX_PAGE_BYTES, max(size - _OGG_MAX_PAGE_BYTES, 0))
    page = tail[tail.rfind(_OGG_PAGE) :]
    header, body = page[:_OGG_HEADER_BYTES], page[_OGG_HEADER_BYTES:]
    is_last = body and header[5] & _OGG_LAST_PAGE_FLAG
    if not is_last or len(body) < header[-1] + sum(body[: header[-1]]):
        raise InputError("the audio is truncated: the last page of its Ogg stream is missing")


def _unpack_mpeg(file: IO[bytes]) -> Sound:
    """Through a pipe libsndfile cannot estimate a length, and so decodes every frame."""
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    with subprocess.Popen("cat", stdin=file, stdout=subprocess.PIPE) as feeder:
        pipe = cast(IO[bytes], feeder.stdout)
        sound = Sound(pipe).unpacked()
        unread = pipe.read(_TAIL_BYTES)
    if not _AFTER_MPEG.match(unread):
        raise InputError(_JOINED)
    return sound
