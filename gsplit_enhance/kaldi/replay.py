"""Read a table of matrices twice, even from a pipe, without holding it in memory."""

import re
import tempfile
from collections.abc import Generator
from contextlib import closing
from io import BufferedReader
from types import TracebackType
from typing import IO, Self, cast

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.matrices import decode_matrix, encode_matrix
from gsplit_enhance.kaldi.streams import BUFFER_BYTES, file_identity
from gsplit_enhance.kaldi.tables import TableReader
from gsplit_enhance.kaldi.text import read_keyed_lines

_PIPE_ENTRY = re.compile(r"\|\s*(\[.*\])?$")  # with or without a range


class ReplayableReader(TableReader[np.ndarray]):
    """A reader whose second pass repeats its first. What came from a pipe is kept in a temporary file."""

    def __init__(self, rspecifier: str) -> None:
        super().__init__(rspecifier)
        self._copy: IO[bytes] | None = None
        self._copied: list[tuple[str, InputError | None]] = []

    def connect(self) -> None:
        if self._copy is None:
            super().connect()

    def entries(self) -> Generator[tuple[str, np.ndarray | InputError], None, None]:
        if self._copy is not None:
            return self._replay(self._copy)
        return super().entries() if self._is_on_disk() else self._record()

    def _is_on_disk(self) -> bool:
        if self.name in ("-", "/dev/stdin") or file_identity(self.name) is None:
            return False
        lines = read_keyed_lines(self.name) if self.specifier.is_script else ()
        return not any(_PIPE_ENTRY.search(location) for _, _, location in lines)

    def _record(self) -> Generator[tuple[str, np.ndarray | InputError], None, None]:
        self._copy = tempfile.TemporaryFile(buffering=BUFFER_BYTES)  # noqa: SIM115
        with closing(super().entries()) as entries:
            for key, value in entries:
                self._copied.append((key, value if isinstance(value, InputError) else None))
                if not isinstance(value, InputError):
                    self._keep(self._copy, value)
                yield key, value

    def _keep(self, copy: IO[bytes], matrix: np.ndarray) -> None:
        try:
            encode_matrix(copy, matrix)
        except OSError as error:
            folder = tempfile.gettempdir()
            raise OSError(f"cannot copy {self.name} into {folder}: {error.strerror}; set TMPDIR") from None

    def _replay(self, copy: IO[bytes]) -> Generator[tuple[str, np.ndarray | InputError], None, None]:
        copy.seek(0)
        for key, error in self._copied:
            yield key, error or decode_matrix(cast(BufferedReader, copy))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        if self._copy is not None:
            self._copy.raw.close()  # type: ignore[attr-defined]  # unwritten data need not be flushed
