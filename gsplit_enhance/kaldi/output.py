"""All-or-nothing output to what Kaldi calls a wxfilename: a file, `-` or `| command`.

A regular file is written under a hidden temporary name and renamed once every output of the job is
complete, so a job that fails leaves the previous files as they were.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from types import TracebackType
from typing import IO, Self, cast

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.specifiers import is_table_specifier
from gsplit_enhance.kaldi.streams import describe_status, is_input_pipe

_WRITE_BUFFER_BYTES = 1 << 20
"""Large, so that the stages of a pipeline on one core seldom take turns at the CPU's caches."""
_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_DESCRIPTOR_FOLDERS = ("/dev/fd/", "/proc/self/fd/")


class Output:
    """One destination. `path` is the regular file that it will replace, or None for a stream."""

    def __init__(self, name: str) -> None:
        self.name = name = name.strip()
        self.path: Path | None = None
        self.last_words = b""  # what a stream's reader receives if the job fails
        self._held_back: IO[bytes] | None = None  # the real stream, while `stream` is a buffer
        self._process: subprocess.Popen[bytes] | None = None
        if name.startswith("|"):
            self._process = subprocess.Popen(name[1:], _WRITE_BUFFER_BYTES, shell=True, stdin=subprocess.PIPE)
            self.stream = cast(IO[bytes], self._process.stdin)
        elif not name or is_input_pipe(name) or is_table_specifier(name):
            raise InputError(f"cannot write to {name!r}: expected a file name, - or '| COMMAND'")
        else:
            try:
                self.stream = self._open(name)
            except OSError as error:
                raise self.explain(error) from None

    def _open(self, name: str) -> IO[bytes]:
        if name in _STANDARD_STREAMS:
            return os.fdopen(os.dup(_STANDARD_STREAMS[name]), "wb", _WRITE_BUFFER_BYTES)
        path = Path(name)
        if name.startswith(_DESCRIPTOR_FOLDERS) or (path.exists() and not path.is_file()):
            return path.open("ab", _WRITE_BUFFER_BYTES)
        self.path = Path(os.path.realpath(path))  # replace a link's target, not the link
        hidden = f".{self.path.name[:50]}.{os.urandom(4).hex()}"
        self.partial = self.path.with_name(hidden + ".partial")
        self.previous = self.path.with_name(hidden + ".previous")
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise InputError(f"cannot write {name}: the file is read-only")
        stream = self.partial.open("xb", _WRITE_BUFFER_BYTES)
        with suppress(OSError):  # there may be no earlier file
            shutil.copymode(self.path, self.partial)
        return stream

    def hold_back(self) -> None:
        """Send nothing down a stream until the group's files are in place, since it points into one."""
        if self.path is None:
            self._held_back, self.stream = self.stream, BytesIO()

    @property
    def is_held_back(self) -> bool:
        return self._held_back is not None

    def explain(self, error: OSError) -> OSError:
        """Name this output in a failed write. A reader that merely left stays a `BrokenPipeError`."""
        if self._process and isinstance(error, BrokenPipeError):
            status = self._process.wait()
            cause = describe_status(status) if status else "ended before reading all of the output"
            return OSError(f"the command '{self.name[1:].strip()}' {cause}")
        if isinstance(error, BrokenPipeError) and self.name in _STANDARD_STREAMS:
            return error
        return OSError(f"cannot write {self.name}: {error.strerror or error}")

    def finish(self) -> None:
        """Deliver all that was written, or raise. A regular file keeps its temporary name."""
        try:
            if self._held_back:
                buffer, self.stream, self._held_back = cast(BytesIO, self.stream), self._held_back, None
                self.stream.write(buffer.getvalue())
            if self.path and not self.stream.closed:
                self.stream.flush()
                os.fsync(self.stream.fileno())
            self.stream.close()
        except OSError as error:
            raise self.explain(error) from None
        if self._process and self._process.wait():
            raise self.explain(BrokenPipeError())

    def discard(self) -> None:
        self.stream = self._held_back or self.stream
        if self.path:
            self.partial.unlink(missing_ok=True)
        with suppress(OSError):
            if not (self.path or self.stream.closed or self.stream.isatty()):
                self.stream.write(self.last_words)
        with suppress(OSError):
            self.stream.close()
        if self._process:
            self._process.wait()


class OutputGroup:
    """Outputs that appear together when the `with` block ends, or not at all if it raises.

    Open an index after the file that it points into.
    """

    def __init__(self) -> None:
        self.outputs: list[Output] = []
        self._destinations: set[object] = set()

    def open(self, name: str) -> Output:
        output = Output(name)
        self.outputs.append(output)
        destination = output.path or _STANDARD_STREAMS.get(output.name) or output
        if destination in self._destinations:
            raise InputError(f"{name} is named as an output twice")
        self._destinations.add(destination)
        return output

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        # Files first: if the disk is full, the streams' readers can still be told.
        outputs = sorted(self.outputs, key=lambda output: output.path is None)
        try:
            if kind is None:
                for output in outputs:
                    if not output.is_held_back:
                        output.finish()
                _install([(o.partial, o.path, o.previous) for o in outputs if o.path])
                for output in outputs:
                    if output.is_held_back:
                        output.finish()
        finally:
            for output in outputs:
                output.discard()


def _install(files: list[tuple[Path, Path, Path]]) -> None:
    """Rename each (partial, final, previous) into place, so that old and new files are never seen mixed.

    Several renames cannot be one atomic step. So all old files step aside first, indexes leading,
    and the new ones then arrive, indexes last. Any error or interruption undoes the renames.
    """
    if len(files) == 1:
        files[0][0].replace(files[0][1])
        return
    renames = [(final, previous) for _, final, previous in reversed(files) if final.exists()]
    renames += [(partial, final) for partial, final, _ in files]
    started = []
    try:
        for source, target in renames:
            started.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                target.replace(source)
        raise
    for _, _, previous in files:
        previous.unlink(missing_ok=True)


@contextmanager
def open_output(name: str | Path) -> Iterator[IO[bytes]]:
    """Yield a binary stream for a model, accumulator or plot. The file appears only if the block succeeds."""
    with OutputGroup() as group:
        output = group.open(str(name))
        try:
            yield output.stream
        except OSError as error:
            if error.filename or error.errno is None:  # about some other file
                raise
            raise output.explain(error) from None
