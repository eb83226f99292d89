"""Open what Kaldi calls an rxfilename: a file, `file:offset`, `-` or `command |`."""

import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from typing import cast

from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.processes import end_command
from gsplit_enhance.kaldi.specifiers import split_offset

BUFFER_BYTES = 1 << 16
_CHUNK_BYTES = 1 << 24

_being_replaced: list[set[tuple[int, int]]] = []  # one entry for each open `refusing_to_read`
_read_so_far: dict[tuple[int, int] | None, str] = {}


class BrokenTable(InputError):
    """A fault that spoils a whole table, so that going on to the next utterance is pointless."""


@contextmanager
def refusing_to_read(output_names: Iterable[str]) -> Iterator[None]:
    """Within the block, `open_input` refuses these files, under any name. None may have been read before.

    A table rewritten in place would lose its bad utterances for good, and its scp would go stale.
    """
    identities = set(filter(None, (file_identity(1 if name == "-" else name) for name in output_names)))
    _being_replaced.append(identities)
    try:
        if clashes := identities & _read_so_far.keys():  # such as a model or an option file
            raise _overwrite_error(_read_so_far[clashes.pop()])
        yield
    finally:
        _being_replaced.pop()
        _read_so_far.clear()


def _overwrite_error(path: str) -> BrokenTable:
    return BrokenTable(f"{path} is both an input and an output; write to a new file")


def is_input_pipe(name: str) -> bool:
    return name.endswith("|")


def describe_status(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


@contextmanager
def open_input(name: str, share_stdin: bool = True) -> Iterator[BufferedReader]:
    """Yield a binary stream. A pipe is read to its end, and a failed command raises `InputError`."""
    name = name.strip()
    if "\0" in name:
        raise InputError(f"{name[:80]!r} is not a file name: it holds a NUL byte")
    with _open_pipe(name[:-1].strip(), share_stdin) if is_input_pipe(name) else _open_file(name) as stream:
        yield stream


def decode_input[T](name: str, decode: Callable[[BufferedReader], T]) -> T:
    """Read a file or pipe that holds one object. An `InputError` names it."""
    with concerning(name), open_input(name) as stream:
        return decode(stream)


def _open_file(name: str) -> BufferedReader:
    path, offset = split_offset(name)
    if not _being_replaced:
        _read_so_far[file_identity(0 if path == "-" else path)] = path
    elif any(files and file_identity(0 if path == "-" else path) in files for files in _being_replaced):
        raise _overwrite_error(path)
    try:
        stream = open(0 if path == "-" else path, "rb", BUFFER_BYTES, closefd=path != "-")  # noqa: SIM115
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
def _open_pipe(command: str, share_stdin: bool) -> Iterator[BufferedReader]:
    stdin = None if share_stdin else subprocess.DEVNULL
    process = subprocess.Popen(command, BUFFER_BYTES, shell=True, stdin=stdin, stdout=subprocess.PIPE)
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
        with stream:  # closed last, or the shell could end first and leave its children nobody's
            end_command(process)


def read_exactly(stream: BufferedReader, size: int) -> bytes:
    """Read `size` bytes, or raise `InputError`."""
    return bytes(read_buffer(stream, size))


def read_buffer(stream: BufferedReader, size: int) -> bytearray:
    """Read `size` bytes that an array can own. Memory follows the data, not the size a header claims."""
    data = bytearray(min(size, _CHUNK_BYTES))
    found = stream.readinto(data)
    while found < size:
        if found < len(data) or not (chunk := stream.read(min(size - found, _CHUNK_BYTES))):
            raise InputError(f"the data are truncated: expected {size} more bytes, found {found}")
        data += chunk
        found = len(data)
    return data


def _status(file: str | int) -> os.stat_result | None:
    try:
        return os.stat(file)  # noqa: PTH116  # Path takes no descriptor
    except OSError, ValueError:
        return None


def is_fifo(name: str) -> bool:
    return (status := _status(name)) is not None and stat.S_ISFIFO(status.st_mode)


def file_identity(file: str | int) -> tuple[int, int] | None:
    """Device and inode of a regular file, given by path or descriptor; None for anything else."""
    status = _status(file)
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) else None
