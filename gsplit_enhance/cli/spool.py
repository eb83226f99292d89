"""Holds an utterance's result until it is whole, so that a late fault in its audio cannot cut an archive.

A short one stays in memory as arrays: `SpooledTemporaryFile` copies it, which slows compute-mfcc by 7%.
"""

import weakref
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

import numpy as np

_BYTES_IN_MEMORY = 1 << 24


class Spool:
    """The rows of a matrix, added and read back in blocks. Those past 16 MiB wait in TMPDIR."""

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
            self._file = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        np.save(self._file, rows)
        self._stored += 1

    def blocks(self) -> Iterator[np.ndarray]:
        yield from self._held
        if self._file:
            self._file.seek(0)
            yield from (np.load(self._file) for _ in range(self._stored))
