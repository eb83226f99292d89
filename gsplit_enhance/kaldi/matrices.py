"""Encode and decode one Kaldi matrix or vector.

This is the only module that imports kaldiio. Its general loader unpickles some entries, so we check
each header ourselves and hand only whole binary matrices to its matrix decoder.
"""

import struct
from io import BufferedReader, BytesIO
from typing import IO

import numpy as np
from kaldiio.matio import read_matrix_or_vector, write_array
from numpy.typing import DTypeLike

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.specifiers import MAX_ROWS_PAST_END, MatrixRange, split_range
from gsplit_enhance.kaldi.streams import open_input, read_exactly
from gsplit_enhance.kaldi.text import MAX_LINE_BYTES, to_text

MAX_VALUES = 1 << 29
MAX_COLUMNS = 1 << 20

_BYTES_PER_VALUE = {b"FM ": 4, b"DM ": 8, b"FV ": 4, b"DV ": 8, b"CM ": 1, b"CM2": 2, b"CM3": 1}
_COLUMN_HEADER_BYTES = 8
_TEXT_BLOCK_ROWS = 1024


def decode_matrix(stream: BufferedReader, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Read a binary, compressed or text matrix as a writable C-ordered array. A vector becomes one row."""
    start = stream.read(1)
    if start == b"\0":
        matrix = _decode_binary(start + read_exactly(stream, 4), stream)
    elif start:
        matrix = _decode_text(start, stream)
    else:
        raise InputError("the data are truncated: expected a matrix, found the end of the input")
    if matrix.dtype == dtype:
        return matrix.copy()
    with np.errstate(over="ignore"):  # doubles beyond float32 become infinite, which callers report
        return matrix.astype(dtype, order="C")


def read_matrix(name: str, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Read a file that holds one matrix or vector and no key, such as `final.mat`."""
    try:
        source, matrix_range = split_range(name)
        with open_input(source) as stream:
            matrix = decode_matrix(stream, dtype)
        return select_range(matrix, matrix_range) if matrix_range else matrix
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def select_range(matrix: object, matrix_range: MatrixRange) -> np.ndarray:
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
        raise InputError("only matrices can have a range")
    rows, columns = matrix_range
    height, width = matrix.shape
    past_end = (rows.start or 0) >= height or (rows.stop or 0) > height + MAX_ROWS_PAST_END
    if past_end or (columns.stop or 0) > width:
        raise InputError(f"the range lies outside the {height} x {width} matrix")
    return matrix[rows, columns].copy()


def _decode_binary(header: bytes, stream: BufferedReader) -> np.ndarray:
    kind = header[2:]
    if header[:2] != b"\0B" or kind not in _BYTES_PER_VALUE:
        raise InputError(f"expected a matrix, found a binary object that begins {header!r}")
    if kind[:1] == b"C":
        header += read_exactly(stream, 16 if kind == b"CM " else 17)
        rows, columns = struct.unpack("<ii", header[-8:])
        well_formed = header[-17:-16] == b" "
    elif kind[1:2] == b"M":
        header += read_exactly(stream, 10)
        row_tag, rows, column_tag, columns = struct.unpack("<bibi", header[5:])
        well_formed = row_tag == column_tag == 4
    else:
        header += read_exactly(stream, 5)
        rows, (column_tag, columns) = 1, struct.unpack("<bi", header[5:])
        well_formed = column_tag == 4
    if not well_formed or rows < 0 or columns < 0:
        raise InputError("the matrix header is corrupt")
    _check_size(rows, columns)
    if rows * columns == 0:
        if kind[:1] == b"C" and stream.peek(1)[:1] == b"\0":
            stream.read(4)  # Kaldi writes four stray NUL bytes after an empty compressed matrix
        return np.empty((0, 0), np.float32)
    size = rows * columns * _BYTES_PER_VALUE[kind] + (kind == b"CM ") * columns * _COLUMN_HEADER_BYTES
    entry = BytesIO(header + read_exactly(stream, size))
    if kind[:1] != b"C":
        return read_matrix_or_vector(entry).reshape(rows, columns)
    with np.errstate(all="ignore"):  # a corrupt scale gives NaN, which callers report
        return read_matrix_or_vector(entry)


def _check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_VALUES or columns > MAX_COLUMNS:
        raise InputError(
            f"a {rows} x {columns} matrix is past the limit of {MAX_VALUES} values and {MAX_COLUMNS} columns"
        )


def _decode_text(start: bytes, stream: BufferedReader) -> np.ndarray:
    while start.isspace():
        start = stream.read(1)
    if start != b"[":
        found = to_text(start + stream.peek(1)[:15]) or "the end of the input"
        raise InputError(f"expected a matrix, found {found!r}")
    rows: list[np.ndarray] = []
    closed = b""
    while not closed:
        line = stream.readline(MAX_LINE_BYTES)
        numbers, closed, rest = line.partition(b"]")
        if not closed and not line.endswith(b"\n"):
            raise InputError("the text matrix is truncated, or its line is too long: no closing ]")
        if rest.strip():
            raise InputError(f"unexpected {to_text(rest.strip()[:20])!r} after the matrix's closing ]")
        for row in numbers.split(b";"):
            if words := row.split():
                rows.append(_parse_row(words))
                if len(words) != len(rows[0]):
                    raise InputError(f"row {len(rows)} has {len(words)} values but row 1 has {len(rows[0])}")
                _check_size(len(rows), len(words))
    return np.array(rows) if rows else np.empty((0, 0))


def _parse_row(words: list[bytes]) -> np.ndarray:
    try:
        return np.array([float(word) for word in words])
    except ValueError as error:
        raise InputError(f"bad number in a text matrix: {str(error)[:80]}") from None


def encode_matrix(stream: IO[bytes], array: np.ndarray, text: bool = False) -> None:
    """Write a matrix, or a vector if `array` has one axis, in the array's own precision."""
    if array.size == 0:
        array = array.reshape((0,) * array.ndim)  # Kaldi has no 0 x 13 matrix
    if not text:
        write_array(stream, array)
        return
    number = "%.9g " if array.dtype == np.float32 else "%.17g "  # enough digits to read back exactly
    row = ("\n  " if array.ndim == 2 else " ") + number * array.shape[-1]
    rows = np.atleast_2d(array)
    stream.write(b" [" if len(rows) else b" [ ")
    for first in range(0, len(rows), _TEXT_BLOCK_ROWS):
        block = rows[first : first + _TEXT_BLOCK_ROWS]
        stream.write((row * len(block) % tuple(block.ravel().tolist())).encode())
    stream.write(b"]\n")
