"""Holds an utterance's result until it is whole, so that a late fault in its audio cannot cut an archive."""

import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile

import numpy as np

_BYTES_IN_MEMORY = 1 << 24


class Spool:
    """The rows of a matrix, added and read back in blocks: in memory if they are few, else in TMPDIR."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._layouts: list[tuple[int, np.dtype, tuple[int, ...]]] = []
        self.shape = (0, 0)

    def append(self, rows: np.ndarray) -> None:
        self.shape = self.shape[0] + len(rows), rows.shape[1]
        self._layouts.append((self._file.write(rows.tobytes()), rows.dtype, rows.shape))

    def blocks(self) -> Iterator[np.ndarray]:
        self._file.seek(0)
        for size, dtype, shape in self._layouts:
            yield np.frombuffer(self._file.read(size), dtype).reshape(shape)
