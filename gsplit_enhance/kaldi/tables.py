"""Kaldi tables: read in order, look up by key, and write.

    for key, features in TableReader("scp:feats.scp"): ...
    with TableLookup("ark:trans.1") as transforms: transforms[speaker]
    with TableWriter("ark:feats.ark", "ark:vars.ark") as writer: writer.write(key, features, variances)

Entries are float32 matrices unless a reader is given another decoder.
"""

import logging
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from io import BufferedReader
from types import TracebackType
from typing import Any, Self, cast, overload

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.matrices import RowBlocks, decode_matrix, encode_matrix, select_range
from gsplit_enhance.kaldi.mistakes import advice_on_archive, first_bytes
from gsplit_enhance.kaldi.output import Output, OutputGroup
from gsplit_enhance.kaldi.specifiers import parse_rspecifier, parse_wspecifier, split_offset, split_range
from gsplit_enhance.kaldi.streams import BrokenTable, is_fifo, open_input, seek
from gsplit_enhance.kaldi.text import read_keyed_lines, read_text_table, to_bytes, to_text

logger = logging.getLogger(__name__)


# Reads exactly one object from the stream, starting at its `\0B` if binary, or raises InputError.
type Decoder[T] = Callable[[BufferedReader], T]

# Arrays are written as float32 matrices or vectors, strings as a line of text, bytes as they are.
Value = np.ndarray | RowBlocks | str | bytes | Iterator[bytes]

MAX_KEY_BYTES = 4096

_PLAIN_KEY = re.compile(rb"[!-~]{1,%d} " % MAX_KEY_BYTES)
_KEY_END = re.compile(rb"[\x00-\x20\x7f]")

# An entry cut short, sent down a pipe when the job fails. Recipes run without `pipefail`,
# so they notice a failure only if it makes the next program fail too.
_FAILURE_ENTRY = b"OUTPUT-INCOMPLETE-BECAUSE-ITS-WRITER-FAILED [\n"


def _read_key(stream: BufferedReader) -> str | None:
    """Read an archive's next key and the space after it; None at the end of the archive."""
    key = b""
    while data := stream.peek(1):
        if not key and (plain := _PLAIN_KEY.match(data)):
            return stream.read(plain.end())[:-1].decode()
        end = _KEY_END.search(data)
        key = (key + stream.read(end.start() if end else len(data))).removeprefix(BOM_UTF8)
        if len(key) > MAX_KEY_BYTES:
            raise InputError(f"not a Kaldi archive, or a key is past the limit of {MAX_KEY_BYTES} bytes")
        if end is None:
            continue
        if not end[0].isspace():
            raise InputError(f"not a Kaldi archive: expected a key, found {key[:40] + end[0]!r}")
        if not key or end[0] in b" \t":  # a line break after a key belongs to the entry
            stream.read(1)
        if key:
            return to_text(key)
    if key:
        raise InputError(f"the archive is truncated inside the key {to_text(key[:40])!r}")
    return None


class TableReader[T]:
    """The entries of a table, in order.

    `decode` reads one entry of an archive, or at a `file:offset`. `decode_file`, if given, reads an scp
    entry that is a whole file or pipe, and may consume it all.
    """

    @overload
    def __init__(self: TableReader[np.ndarray], rspecifier: str) -> None: ...
    @overload
    def __init__(
        self, rspecifier: str, decode: Decoder[T], decode_file: Decoder[T] | None = None
    ) -> None: ...
    def __init__(self, rspecifier: str, decode: Any = decode_matrix, decode_file: Any = None) -> None:
        self.specifier = parse_rspecifier(rspecifier)
        self.name = self.specifier.name
        self.permissive = self.specifier.permissive
        self._decode: Decoder[T] = decode
        self._decode_file: Decoder[T] = decode_file or decode
        self._open_archive: tuple[str, BufferedReader] | None = None
        self._fifo: BufferedReader | None = None
        self._cleanup = ExitStack()

    def connect(self) -> None:
        """Open a named pipe ahead of reading: its writer may send nothing until all of its pipes are open."""
        if not self.specifier.is_script and is_fifo(self.name):
            self._fifo = self._cleanup.enter_context(open_input(self.name))

    def __iter__(self) -> Iterator[tuple[str, T]]:
        """Yield (key, value). A bad entry raises `InputError`, or under the `p` flag is skipped."""
        for key, value in self.entries():
            if not isinstance(value, InputError):
                yield key, value
            elif self.permissive:
                logger.warning("%s: key %s: %s", self.name, key, value)
            else:
                raise InputError(f"{self.name}: key {key}: {value}")

    def entries(self) -> Generator[tuple[str, T | InputError]]:
        """Yield (key, value), with an `InputError` as the value of a bad entry that can be stepped over.

        Damage that hides the rest of the table raises, or under the `p` flag ends it with a warning.
        """
        seen: set[str] = set()
        with closing(self), closing(self._script() if self.specifier.is_script else self._archive()) as table:
            for key, value in table:
                yield key, InputError("duplicate key") if key in seen else value
                seen.add(key)

    def _archive(self) -> Generator[tuple[str, T | InputError]]:
        key = last_key = stream = None
        start = b""
        try:
            with self._fifo or open_input(self.name) as stream:
                start = first_bytes(stream)
                while (key := _read_key(stream)) is not None:
                    yield key, self._decode(stream)
                    last_key, key = key, None
        except (InputError, OSError) as error:
            if stream is None:
                raise
            place = f"key {key}" if key else f"after key {last_key}" if last_key else "at the start"
            message = f"{self.name}: {place}: {error}{'' if last_key else advice_on_archive(start)}"
            if not self.permissive:
                raise InputError(message) from None
            logger.warning("%s", message)

    def _script(self) -> Generator[tuple[str, T | InputError]]:
        for _, key, location in read_keyed_lines(self.name):
            yield key, self.load(location)

    def load(self, location: str) -> T | InputError:
        """Read what an scp line points to. The last archive stays open until `close`."""
        if not location:
            return InputError("the line has no file name after its key")
        try:
            name, matrix_range = split_range(location)
            path, offset = split_offset(name)
            if offset is None:
                # When the list itself arrives on standard input, a command in it must not swallow the rest.
                with open_input(name, share_stdin=self.name != "-") as stream:
                    value = self._decode_file(stream)
            else:
                value = self._decode(self._archive_at(path, offset))
            return cast(T, select_range(value, matrix_range)) if matrix_range else value
        except BrokenTable:
            raise
        except (InputError, OSError) as error:
            return InputError(f"{location}: {error}")

    def _archive_at(self, path: str, offset: int) -> BufferedReader:
        if self._open_archive is None or self._open_archive[0] != path:
            self.close()
            self._open_archive = path, self._cleanup.enter_context(open_input(f"{path}:0"))
        seek(self._open_archive[1], offset)
        return self._open_archive[1]

    def close(self) -> None:
        self._open_archive = self._fifo = None
        self._cleanup.close()


class TableLookup[T]:
    """A table read by key: `table[key]` raises `InputError` if the entry is absent or bad.

    An scp is read on demand. An archive is read only as far as needed, and the entries passed on the way
    are kept, unless the flags `cs` (keys are asked for in sorted order) or `o` (once each) rule them out.
    """

    @overload
    def __init__(self: TableLookup[np.ndarray], rspecifier: str) -> None: ...
    @overload
    def __init__(
        self, rspecifier: str, decode: Decoder[T], decode_file: Decoder[T] | None = None
    ) -> None: ...
    def __init__(self, rspecifier: str, decode: Any = decode_matrix, decode_file: Any = None) -> None:
        self._reader: TableReader[T] = TableReader(rspecifier, decode, decode_file)
        self.name = self._reader.name
        self._flags = self._reader.specifier
        self._locations = read_text_table(self.name) if self._flags.is_script else None
        self._unread = self._reader.entries()
        self._kept: dict[str, T | InputError] = {}
        self._last_read = self._last_asked = b""

    def __getitem__(self, key: str) -> T:
        if self._locations is None:
            value = self._find_in_archive(key)
        else:
            if key not in self._kept and key in self._locations:
                self._kept = {key: self._reader.load(self._locations[key])}
            value = self._kept.get(key)
        if value is None:
            raise InputError(f"{self.name} has no entry for {key}")
        if isinstance(value, InputError):
            raise InputError(f"{self.name}: key {key}: {value}")
        return value

    def _find_in_archive(self, key: str) -> T | InputError | None:
        asked = to_bytes(key)
        if self._flags.called_sorted:
            if asked < self._last_asked:
                raise BrokenTable(f"{self.name} has the flag cs, but {key} was asked for out of sorted order")
            self._last_asked = asked
            self._kept = {other: value for other, value in self._kept.items() if to_bytes(other) >= asked}
        while key not in self._kept and not (self._flags.sorted and self._last_read > asked):
            if (entry := self._read_next()) is None:
                break
            if self._last_read >= self._last_asked:
                self._kept[entry[0]] = entry[1]
        return self._kept.pop(key, None) if self._flags.once else self._kept.get(key)

    def _read_next(self) -> tuple[str, T | InputError] | None:
        try:
            key, value = next(self._unread)
        except StopIteration:
            return None
        except InputError as error:
            raise BrokenTable(str(error)) from None
        if isinstance(value, InputError):
            raise BrokenTable(f"{self.name}: key {key}: {value}")
        if self._flags.sorted and to_bytes(key) < self._last_read:
            raise BrokenTable(f"{self.name} has the flag s, but key {key} is out of sorted order")
        self._last_read = to_bytes(key)
        return key, value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        with closing(self._reader), closing(self._unread):
            # A duplicate key or a failed command may show only at the end of the archive.
            while kind is None and self._locations is None and self._read_next():
                pass


class _Table:
    """One table being written."""

    def __init__(self, wspecifier: str, group: OutputGroup) -> None:
        self._specifier = specifier = parse_wspecifier(wspecifier)
        self._group = group
        self.flush = specifier.flush
        self.archive = group.open(specifier.archive) if specifier.archive else None
        self._script: Output | None = None
        self.destinations: dict[str, str] = {}  # each key's own file, where there is no archive
        if self.archive is None:
            self.destinations = read_text_table(specifier.script or "")
            return
        if specifier.script:
            if self.archive.path is None:
                raise InputError(f"{wspecifier!r}: an scp can only point into a regular file")
            self._script = group.open(specifier.script)
            self._script.hold_back()

    def write(self, key: str, value: Value) -> None:
        if self.archive is None:
            self._write_own_file(key, value)
            return
        output = self.archive
        output.last_words = _FAILURE_ENTRY
        try:
            output.stream.write(to_bytes(key + " "))
            offset = output.stream.tell() if self._script else 0
            self._encode(output, value)
            if self.flush:
                output.stream.flush()
            if self._script:
                output = self._script
                output.stream.write(to_bytes(f"{key} {self.archive.name}:{offset}\n"))
        except OSError as error:
            raise output.explain(error) from None

    def _write_own_file(self, key: str, value: Value) -> None:
        if key in self.destinations:
            output = self._group.open(self.destinations[key])
            try:
                self._encode(output, value)
            except OSError as error:
                raise output.explain(error) from None
            output.finish()
        elif not self._specifier.permissive:
            raise InputError(f"{self._specifier.script} names no output file for key {key}")

    def _encode(self, output: Output, value: Value) -> None:
        if isinstance(value, (str, bytes)):
            output.stream.write(to_bytes(value + "\n") if isinstance(value, str) else value)
        elif isinstance(value, Iterator):
            output.stream.writelines(value)
        else:
            encode_matrix(output.stream, value, self._specifier.text)


class TableWriter(OutputGroup):
    """Tables with the same keys, committed together. A wspecifier of None drops its values."""

    def __init__(self, *wspecifiers: str | None) -> None:
        super().__init__()
        try:
            self._tables = [_Table(wspecifier, self) if wspecifier else None for wspecifier in wspecifiers]
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        # One program may read several of our pipes in step; it would wait for ever on a buffered entry.
        streams = [table for table in self._tables if table and table.archive and not table.archive.path]
        for table in streams:
            table.flush |= len(streams) > 1

    @property
    def output_names(self) -> list[str]:
        own_files = [name for table in self._tables if table for name in table.destinations.values()]
        return [*(output.name for output in self.outputs), *own_files]

    def write(self, key: str, *values: Any) -> None:
        """Write one `Value` to each table."""
        encoded = to_bytes(key)
        if not 0 < len(encoded) <= MAX_KEY_BYTES or _KEY_END.search(encoded):
            raise InputError(f"{key[:80]!r} cannot be a key: use 1 to {MAX_KEY_BYTES} bytes and no spaces")
        for table, value in zip(self._tables, values, strict=True):
            if table:
                table.write(key, value)
