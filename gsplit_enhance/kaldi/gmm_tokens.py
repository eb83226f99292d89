"""Read the tokens, numbers and arrays that a Kaldi model is made of, in binary or text."""

import re
import struct
from io import BufferedReader

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.matrices import MAX_VALUES, decode_matrix
from gsplit_enhance.kaldi.streams import read_exactly
from gsplit_enhance.kaldi.text import to_text

_MAX_TOKEN_BYTES = 256
_WORD = re.compile(rb"\s*(\S*)(\s?)")
_REST_OF_WORD = re.compile(rb"(\S*)(\s?)")
_REAL_SIZES = (4, 8)
_ARRAYS = {"FV": ("<f4", 1), "DV": ("<f8", 1), "FM": ("<f4", 2), "DM": ("<f8", 2)}


class TokenReader:
    """Every method raises `InputError` on anything but what it is asked for."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream = stream
        self.binary = stream.peek(1)[:1] == b"\0"
        if self.binary and stream.read(2) != b"\0B":
            raise InputError("not a Kaldi file")

    def token(self) -> str:
        if not (token := self.token_if_any()):
            raise InputError("the file is truncated")
        return token

    def token_if_any(self) -> str:
        word = ending = b""
        while not ending and (data := self._stream.peek(1)[:_MAX_TOKEN_BYTES]):
            match = (_REST_OF_WORD if word else _WORD).match(data)
            assert match  # the patterns match any bytes
            self._stream.read(match.end())
            word, ending = word + match[1], match[2]
            if len(word) > _MAX_TOKEN_BYTES:
                raise InputError(f"expected a Kaldi token, found {word[:20]!r}")
        return to_text(word).removeprefix("\ufeff")

    def expect(self, *allowed: str) -> str:
        token = self.token()
        if token not in allowed:
            raise InputError(f"expected {' or '.join(allowed)}, found {token[:40]!r}")
        return token

    def integer(self, what: str, lowest: int, highest: int) -> int:
        if self.binary:
            size, value = struct.unpack("<bi", read_exactly(self._stream, 5))
            if size != 4:
                raise InputError(f"the file is corrupt at {what}")
        else:
            value = parse_integer(self.token(), what)
        if not lowest <= value <= highest:
            raise InputError(f"{what} is {value}, outside the limits {lowest} to {highest}")
        return value

    def skip_real(self) -> None:
        if not self.binary:
            self.token()
        elif (size := read_exactly(self._stream, 1)[0]) in _REAL_SIZES:
            read_exactly(self._stream, size)
        else:
            raise InputError("the file is corrupt: expected a real number")

    def integers(self, what: str, most: int) -> list[int]:
        """A binary vector of integers."""
        size = self.integer(f"the number of {what}", 0, most)
        return np.frombuffer(read_exactly(self._stream, 4 * size), "<i4").tolist()

    def array(self, what: str, axes: int) -> np.ndarray:
        """A vector or matrix, as float64."""
        if not self.binary:
            matrix = decode_matrix(self._stream, np.float64)
            return matrix.ravel() if axes == 1 else matrix
        dtype, _ = _ARRAYS[self.expect(*(kind for kind, (_, count) in _ARRAYS.items() if count == axes))]
        shape, size = [], 1
        for _ in range(axes):
            shape.append(self.integer(f"the size of {what}", 1, MAX_VALUES // size))
            size *= shape[-1]
        data = read_exactly(self._stream, size * np.dtype(dtype).itemsize)
        with np.errstate(invalid="ignore"):  # a signalling NaN, which callers report
            return np.frombuffer(data, dtype).reshape(shape).astype(np.float64)


def parse_integer(token: str, what: str) -> int:
    try:
        return int(token)
    except ValueError:
        raise InputError(f"expected {what}, found {token[:40]!r}") from None
