"""Encode and decode one Kaldi matrix or vector.

The formats are few and plain, and decoding them here spares every command kaldiio, whose licence is for
evaluation only and whose loader unpickles some entries.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedReader
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.mistakes import advice_on_matrix, first_bytes
from gsplit_enhance.kaldi.specifiers import MAX_ROWS_PAST_END, MatrixRange, split_range
from gsplit_enhance.kaldi.streams import open_input, read_buffer, read_exactly
from gsplit_enhance.kaldi.text import MAX_LINE_BYTES, to_text

MAX_VALUES = 1 << 29
MAX_COLUMNS = 1 << 17

_COMPRESSED_HEADER = struct.Struct("<ffii")  # minimum, range, rows, columns
_SHAPE = struct.Struct("<bibi")  # each integer follows a byte that gives its size
_LENGTH = struct.Struct("<bi")
_FLOAT32 = np.dtype("<f4")
_FLOAT_MATRIX = b"\0BFM "
_FLOAT_VECTOR = b"\0BFV "
_SPEECH_FEATURES = b"\0BCM "
_MATRIX_TYPES: dict[bytes, np.dtype] = {_FLOAT_MATRIX: _FLOAT32, b"\0BDM ": np.dtype("<f8")}
_VECTOR_TYPES: dict[bytes, np.dtype] = {_FLOAT_VECTOR: _FLOAT32, b"\0BDV ": np.dtype("<f8")}
_QUANTISED_TYPES: dict[bytes, np.dtype] = {b"\0BCM2": np.dtype("<u2"), b"\0BCM3": np.dtype("u1")}
_TEXT_BLOCK_ROWS = 1024

# What each byte of a `CM` column stands for, as weights on the column's four stored percentiles.
_BYTE_WEIGHTS = np.array([np.interp(np.arange(256), [0, 64, 192, 255], row) for row in np.eye(4)], _FLOAT32)


@dataclass(frozen=True)
class RowBlocks:
    """A matrix too large to hold at once: its shape, and its rows in consecutive blocks."""

    shape: tuple[int, int]
    blocks: Iterable[np.ndarray]


def decode_matrix(stream: BufferedReader, dtype: DTypeLike = _FLOAT32) -> np.ndarray:
    """Read a binary, compressed or text matrix as a writable C-ordered array. A vector becomes one row."""
    start = stream.read(1)
    if start == b"\0":
        matrix = _decode_binary(start + stream.read(4), stream)
    elif start:
        matrix = _decode_text(start, stream)
    else:
        raise InputError("the data are truncated: expected a matrix, found the end of the input")
    if matrix.dtype == dtype:
        return matrix
    with np.errstate(over="ignore"):  # doubles beyond float32 become infinite, which callers report
        return matrix.astype(dtype)


def read_matrix(name: str, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Read a file that holds one matrix or vector and no key, such as `final.mat`."""
    with concerning(name):
        source, matrix_range = split_range(name)
        with open_input(source) as stream:
            matrix = decode_matrix(stream, dtype)
        return select_range(matrix, matrix_range) if matrix_range else matrix


def select_range(matrix: object, matrix_range: MatrixRange) -> np.ndarray:
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        raise InputError("only matrices can have a range")
    rows, columns = matrix_range
    height, width = matrix.shape
    past_end = (rows.start or 0) >= height or (rows.stop or 0) > height + MAX_ROWS_PAST_END
    if past_end or (columns.stop or 0) > width:
        raise InputError(f"the range lies outside the {height} x {width} matrix")
    return matrix[rows, columns].copy()


def _decode_binary(kind: bytes, stream: BufferedReader) -> np.ndarray:
    if kind in _MATRIX_TYPES:
        return _read_array(stream, _unpack_shape(stream.read(_SHAPE.size)), _MATRIX_TYPES[kind])
    if kind == _SPEECH_FEATURES:
        return _decode_speech_features(stream)
    if kind in _QUANTISED_TYPES:
        return _decode_quantised(stream, _QUANTISED_TYPES[kind])
    if kind in _VECTOR_TYPES:
        tag, length = _LENGTH.unpack(read_exactly(stream, _LENGTH.size))
        columns, rows = _check_shape(length, 1, well_formed=tag == 4)
        return _read_array(stream, (rows, columns), _VECTOR_TYPES[kind])
    if len(kind) < len(_FLOAT_MATRIX):
        raise InputError("the data are truncated inside a matrix header")
    raise InputError(f"expected a matrix, found a binary object that begins {kind!r}")


def _read_array(stream: BufferedReader, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    return np.ndarray(shape, dtype, read_buffer(stream, dtype.itemsize * shape[0] * shape[1]))


def _read_compressed_header(stream: BufferedReader) -> tuple[float, float, int, int]:
    minimum, span, rows, columns = _COMPRESSED_HEADER.unpack(read_buffer(stream, _COMPRESSED_HEADER.size))
    if rows == columns == 0:
        minimum = 0.0  # Kaldi writes uninitialised memory in its place
    rows, columns = _check_shape(rows, columns, well_formed=abs(minimum) + abs(span) < 1e38)
    if rows == 0 and stream.peek(1)[:1] == b"\0":
        stream.read(4)  # Kaldi writes four stray NUL bytes after an empty compressed matrix
    return minimum, span, rows, columns


def _decode_speech_features(stream: BufferedReader) -> np.ndarray:
    """Decode the usual compression by looking bytes up in a table for each column."""
    minimum, span, rows, columns = _read_compressed_header(stream)
    data = read_buffer(stream, columns * (8 + rows))
    percentiles = np.ndarray((columns, 4), "<u2", data).astype(_FLOAT32) * (span / 65535) + minimum
    indices = np.ndarray((columns, rows), np.uint8, data, 8 * columns).T.astype(np.intp, order="C")
    indices += _table_starts(columns)
    return percentiles.dot(_BYTE_WEIGHTS).take(indices, mode="wrap")


@lru_cache(maxsize=4)
def _table_starts(columns: int) -> np.ndarray:
    return 256 * np.arange(columns)


def _decode_quantised(stream: BufferedReader, dtype: np.dtype) -> np.ndarray:
    """Decode integers that divide the whole matrix's range evenly."""
    if read_exactly(stream, 1) != b" ":
        raise InputError("the matrix header is corrupt")
    minimum, span, rows, columns = _read_compressed_header(stream)
    matrix = _read_array(stream, (rows, columns), dtype).astype(_FLOAT32)
    matrix *= span / np.iinfo(dtype).max
    matrix += minimum
    return matrix


def _unpack_shape(data: bytes) -> tuple[int, int]:
    if len(data) < _SHAPE.size:
        raise InputError("the data are truncated inside a matrix header")
    row_tag, rows, column_tag, columns = _SHAPE.unpack(data)
    return _check_shape(rows, columns, row_tag == column_tag == 4)


def _check_shape(rows: int, columns: int, well_formed: bool = True) -> tuple[int, int]:
    """Return a shape that is within the limits. Every empty matrix is 0 x 0, as in Kaldi."""
    if not well_formed or rows < 0 or columns < 0:
        raise InputError("the matrix header is corrupt")
    if rows * columns > MAX_VALUES or columns > MAX_COLUMNS:
        raise InputError(
            f"a {rows} x {columns} matrix is past the limit of {MAX_VALUES} values and {MAX_COLUMNS} columns"
        )
    return (rows, columns) if rows and columns else (0, 0)


def _decode_text(start: bytes, stream: BufferedReader) -> np.ndarray:
    while start.isspace():
        start = stream.read(1)
    if start != b"[":
        start += first_bytes(stream)
        found = to_text(start[:16]) or "the end of the input"
        raise InputError(f"expected a matrix, found {found!r}{advice_on_matrix(start)}")
    rows: list[np.ndarray] = []
    closed = b""
    while not closed:
        line = stream.readline(MAX_LINE_BYTES)
        numbers, closed, rest = line.partition(b"]")
        if b"\r" in line.strip():
            raise InputError("carriage return inside a line; end lines with LF")
        if not closed and not line.endswith(b"\n"):
            raise InputError("the text matrix is truncated, or its line is too long: no closing ]")
        if rest.strip():
            raise InputError(f"unexpected {to_text(rest.strip()[:20])!r} after the matrix's closing ]")
        for row in numbers.split(b";"):
            if words := row.split():
                rows.append(_parse_row(words))
                if len(words) != len(rows[0]):
                    raise InputError(f"row {len(rows)} has {len(words)} values but row 1 has {len(rows[0])}")
                _check_shape(len(rows), len(words))
    return np.array(rows) if rows else np.empty((0, 0))


def _parse_row(words: list[bytes]) -> np.ndarray:
    try:
        return np.array([float(word) for word in words])
    except ValueError as error:
        raise InputError(f"bad number in a text matrix: {str(error)[:80]}") from None


def encode_matrix(stream: IO[bytes], matrix: np.ndarray | RowBlocks, text: bool = False) -> None:
    """Write a float32 matrix, or a vector if the array has one axis."""
    shape: tuple[int, ...] = matrix.shape
    blocks = matrix.blocks if isinstance(matrix, RowBlocks) else (matrix,)
    if 0 in shape:
        shape, blocks = (0,) * len(shape), ()  # Kaldi has no 0 x 13 matrix
    if text:
        _encode_text(stream, shape, blocks)
    elif len(shape) == 1:
        stream.write(_FLOAT_VECTOR + _LENGTH.pack(4, shape[0]) + np.asarray(matrix, _FLOAT32).tobytes())
    else:
        stream.write(_FLOAT_MATRIX + _SHAPE.pack(4, shape[0], 4, shape[1]))
        written = 0
        for block in blocks:
            written += stream.write(np.ascontiguousarray(block, _FLOAT32))
        if written != 4 * shape[0] * shape[1]:
            raise ValueError(f"the blocks do not add up to a matrix of shape {shape}")


def _encode_text(stream: IO[bytes], shape: tuple[int, ...], blocks: Iterable[np.ndarray]) -> None:
    row = ("\n  " if len(shape) == 2 else " ") + "%.9g " * shape[-1]  # nine digits read back exactly
    stream.write(b" [" if shape[0] else b" [ ")
    for block in blocks:
        rows = np.atleast_2d(block).astype(_FLOAT32, copy=False)
        for first in range(0, len(rows), _TEXT_BLOCK_ROWS):
            part = rows[first : first + _TEXT_BLOCK_ROWS]
            stream.write((row * len(part) % tuple(part.ravel().tolist())).encode())
    stream.write(b"]\n")
