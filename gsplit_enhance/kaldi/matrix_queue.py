"""A first-in, first-out queue of matrices in bounded memory."""

import tempfile
from collections import deque
from io import BufferedRandom, BufferedReader
from typing import cast

import numpy as np

from gsplit_enhance.kaldi.matrices import decode_matrix, encode_matrix

MEMORY_BYTES = 64 << 20


class MatrixQueue:
    """Holds float32 matrices; those past `MEMORY_BYTES` wait in a nameless temporary file."""

    def __init__(self) -> None:
        self._items: deque[np.ndarray | int] = deque()  # a matrix, or its offset in the file
        self._bytes_in_memory = 0
        self._file: BufferedRandom | None = None
        self._file_end = 0

    def push(self, matrix: np.ndarray) -> None:
        if self._bytes_in_memory + matrix.nbytes <= MEMORY_BYTES:
            self._bytes_in_memory += matrix.nbytes
            self._items.append(matrix)
            return
        self._items.append(self._file_end)
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.seek(self._file_end)
            encode_matrix(self._file, matrix)
            self._file.flush()
        except OSError as error:
            raise OSError(f"cannot write a temporary file: {error.strerror}; set TMPDIR") from None
        self._file_end = self._file.tell()

    def pop(self) -> np.ndarray:
        item = self._items.popleft()
        if isinstance(item, int):
            file = cast(BufferedReader, self._file)
            file.seek(item)
            item = decode_matrix(file)
        else:
            self._bytes_in_memory -= item.nbytes
        if not self._items:
            self._file_end = 0  # the space can be used again
        return item

    def close(self) -> None:
        if self._file:
            self._file.raw.close()  # without retrying a write that failed
