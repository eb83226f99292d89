"""Open what Kaldi calls an rxfilename: a file, `file:offset`, `-` or `command |`."""

import os
import stat
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import cast

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.specifiers import split_offset

BUFFER_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 24


def is_input_pipe(name: str) -> bool:
    return name.endswith("|")


def describe_status(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


@contextmanager
def open_input(name: str) -> Iterator[BufferedReader]:
    """Yield a binary stream. A pipe is read to its end, and a failed command raises `InputError`."""
    name = name.strip()
    if "\0" in name:
        raise InputError(f"{name[:80]!r} is not a file name: it holds a NUL byte")
    with _open_pipe(name[:-1].strip()) if is_input_pipe(name) else _open_file(name) as stream:
        yield stream


def read_input(name: str) -> bytes:
    """Return everything in a file or pipe."""
    with open_input(name) as stream:
        return stream.read()


def _open_file(name: str) -> BufferedReader:
    path, offset = split_offset(name)
    try:
        stream = open(0 if path == "-" else path, "rb", BUFFER_BYTES, closefd=path != "-")  # noqa: SIM115, PTH123
    except OSError as error:
        raise InputError(f"cannot open {path}: {error.strerror}") from None
    reader = cast(BufferedReader, stream)
    if offset is not None:
        try:
            seek(reader, offset)
        except InputError:
            reader.close()
            raise
    return reader


def seek(stream: BufferedReader, offset: int) -> None:
    try:
        stream.seek(offset)
    except OSError:
        raise InputError(f"cannot move to byte {offset} of {stream.name}") from None


@contextmanager
def _open_pipe(command: str) -> Iterator[BufferedReader]:
    process = subprocess.Popen(command, shell=True, stdout=subprocess.PIPE, bufsize=BUFFER_BYTES)
    stream = cast(BufferedReader, process.stdout)
    try:
        try:
            yield stream
        except InputError:
            # Data that stop short are only a symptom when the command has failed.
            if stream.peek(1) or process.wait() == 0:
                raise
        while stream.read(BUFFER_BYTES):
            pass
        if status := process.wait():
            raise InputError(f"the command '{command}' {describe_status(status)}")
    finally:
        stream.close()
        process.terminate()
        process.wait()


def read_exactly(stream: BufferedReader, size: int) -> bytes:
    """Read `size` bytes. Memory follows the data that arrive, not the size that a header claims."""
    if size <= _CHUNK_BYTES:
        data = stream.read(size)
    else:
        chunks = []
        while (wanted := size - _CHUNK_BYTES * len(chunks)) > 0:
            chunks.append(stream.read(min(wanted, _CHUNK_BYTES)))
            if len(chunks[-1]) < _CHUNK_BYTES:
                break
        data = b"".join(chunks)
    if len(data) < size:
        raise InputError(f"the data are truncated: expected {size} more bytes, found {len(data)}")
    return data


def file_identity(file: str | int) -> tuple[int, int] | None:
    """Device and inode of a regular file, given by path or descriptor; None for anything else."""
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
