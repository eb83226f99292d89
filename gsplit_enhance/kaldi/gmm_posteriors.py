"""Decode one entry of a table of posteriors or alignments, binary or text."""

import re
from io import BufferedReader

import numpy as np

from gsplit_enhance.acoustic.mixtures import Occupancy
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.streams import read_exactly
from gsplit_enhance.kaldi.text import MAX_LINE_BYTES, to_text

MAX_NUMBERS = 1 << 26
"""Limit on the frames, labels and weights of one utterance together."""

# Each binary number is its size in bytes, then its value.
_NUMBER = np.dtype([("size", "u1"), ("value", "<i4")])
_FRAME = re.compile(rb"\[([^][]*)\]")
_NOT_POSTERIORS = "expected posteriors; alignments need --alignments or ali-to-post"
_NOT_ALIGNMENT = "expected an alignment; posteriors need --alignments=false"


def decode_alignment(stream: BufferedReader) -> Occupancy:
    if stream.peek(1)[:1] == b"\0":
        length = _read_length(stream, _NOT_ALIGNMENT)
        labels = _read_numbers(stream, length, _NOT_ALIGNMENT)
        if stream.peek(1)[:1] == b"\4":  # no key begins so
            raise InputError(_NOT_ALIGNMENT)
    else:
        labels = _parse(_read_line(stream).split(), np.int32, _NOT_ALIGNMENT)
    return Occupancy.of_alignment(labels)


def decode_posteriors(stream: BufferedReader) -> Occupancy:
    decode = _decode_binary_posteriors if stream.peek(1)[:1] == b"\0" else _decode_text_posteriors
    sizes, labels, weights = decode(stream)
    return Occupancy(len(sizes), np.repeat(np.arange(len(sizes)), sizes), labels, weights)


def _decode_binary_posteriors(stream: BufferedReader) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame is its number of pairs, then the pairs. Read as much as is sure to belong to the entry."""
    num_frames = _read_length(stream, _NOT_POSTERIORS)
    if _one_pair_per_frame(stream.peek(1), num_frames):
        sizes, labels, weights = _read_numbers(stream, 3 * num_frames, _NOT_POSTERIORS).reshape(-1, 3).T
        return sizes, labels, weights.view("<f4")
    chunks: list[np.ndarray] = []
    heads: list[int] = []
    position = available = 0
    while (missing := position + num_frames - len(heads) - available) > 0:
        if available + missing > MAX_NUMBERS:
            raise InputError(f"the entry is past the limit of {MAX_NUMBERS} numbers; {_NOT_POSTERIORS}")
        chunks.append(_read_numbers(stream, missing, _NOT_POSTERIORS))
        values, start, available = chunks[-1].tolist(), available, available + missing
        while position < available and len(heads) < num_frames:
            if values[position - start] < 0:
                raise InputError(_NOT_POSTERIORS)
            heads.append(position)
            position += 1 + 2 * values[position - start]
    numbers = np.concatenate(chunks or [np.empty(0, "<i4")])
    pairs = np.delete(numbers, heads)
    return numbers[heads], pairs[::2], pairs[1::2].view("<f4")


def _one_pair_per_frame(buffered: bytes, num_frames: int) -> bool:
    """True of what ali-to-post writes, which can be read in one piece."""
    if len(buffered) < 3 * num_frames * _NUMBER.itemsize:
        return False
    return bool((np.frombuffer(buffered, _NUMBER, 3 * num_frames)["value"][::3] == 1).all())


def _decode_text_posteriors(stream: BufferedReader) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pieces = _FRAME.split(_read_line(stream))
    frames = [frame.split() for frame in pieces[1::2]]
    if b"".join(pieces[::2]).strip() or any(len(frame) % 2 for frame in frames):
        raise InputError(_NOT_POSTERIORS)
    words = [word for frame in frames for word in frame]
    sizes = np.array([len(frame) // 2 for frame in frames], np.int64)
    return sizes, _parse(words[::2], np.int32, _NOT_POSTERIORS), _parse(words[1::2], float, _NOT_POSTERIORS)


def _read_length(stream: BufferedReader, complaint: str) -> int:
    if stream.read(2) != b"\0B":
        raise InputError(complaint)
    length = int(_read_numbers(stream, 1, complaint)[0])
    if not 0 <= length <= MAX_NUMBERS:
        raise InputError(f"the entry claims {length} frames, outside the limits 0 to {MAX_NUMBERS}")
    return length


def _read_numbers(stream: BufferedReader, count: int, complaint: str) -> np.ndarray:
    try:
        numbers = np.frombuffer(read_exactly(stream, count * _NUMBER.itemsize), _NUMBER)
    except InputError as error:
        raise InputError(f"{error} ({complaint})") from None
    if (numbers["size"] != 4).any():
        raise InputError(complaint)
    return numbers["value"].copy()


def _read_line(stream: BufferedReader) -> bytes:
    line = stream.readline(MAX_LINE_BYTES + 1)
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"the line is longer than the limit of {MAX_LINE_BYTES} bytes")
    return line


def _parse(words: list[bytes], dtype: type, complaint: str) -> np.ndarray:
    try:
        return np.array([dtype(to_text(word)) for word in words], dtype)
    except ValueError, OverflowError:
        raise InputError(complaint) from None
