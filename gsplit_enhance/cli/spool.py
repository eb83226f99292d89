"""Holds one utterance's result until it is known to be whole: in memory if it is short, else in TMPDIR."""

import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np

_BYTES_IN_MEMORY = 1 << 24


class Spool:
    """The rows of a matrix, added and read back in blocks."""

    def __init__(self) -> None:
        self._held: list[np.ndarray] = []
        self._file: IO[bytes] | None = None
        self._stored = 0
        self.shape = (0, 0)

    def append(self, rows: np.ndarray) -> None:
        self.shape = self.shape[0] + len(rows), rows.shape[1]
        if self.shape[0] * self.shape[1] * rows.itemsize <= _BYTES_IN_MEMORY:
            self._held.append(rows)
            return
        if self._file is None:
            import tempfile  # slow to import

            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        np.save(self._file, rows)
        self._stored += 1

    def blocks(self) -> Iterator[np.ndarray]:
        yield from self._held
        if self._file:
            self._file.seek(0)
            yield from (np.load(self._file) for _ in range(self._stored))
