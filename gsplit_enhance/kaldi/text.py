"""Line-based text files: scp lists, utt2spk, segments, transcripts and option files."""

import re
from collections.abc import Iterator

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.specifiers import is_table_specifier, parse_rspecifier
from gsplit_enhance.kaldi.streams import open_input

MAX_LINE_BYTES = 1 << 24

# Only ASCII white space separates fields, as in Kaldi: a no-break space is part of a key or path.
_SPACES = " \t\r\n\v\f"
_SEPARATOR = re.compile(f"[{_SPACES}]+")


def to_text(data: bytes) -> str:
    """Decode UTF-8 so that `to_bytes` restores the bytes of any other encoding."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def read_lines(name: str) -> Iterator[tuple[int, str]]:
    """Yield the number and stripped text of each non-blank line of a file, `-` or `command |`."""
    with open_input(name) as stream:
        for number, data in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            if b"\0" in data:
                raise InputError(f"{name}, line {number}: expected UTF-8 text, found binary data or UTF-16")
            if len(data) > MAX_LINE_BYTES:
                raise InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES} bytes")
            # Joining files with `cat` leaves byte-order marks on later lines too.
            line = to_text(data).removeprefix("\ufeff").strip(_SPACES)
            if "\r" in line:
                raise InputError(f"{name}, line {number}: carriage return inside a line; end lines with LF")
            if line:
                yield number, line


def read_keyed_lines(name: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, its first word and the rest, which may be empty."""
    for number, line in read_lines(name):
        key, *rest = _SEPARATOR.split(line, maxsplit=1)
        yield number, key, "".join(rest)


def read_text_table(name: str) -> dict[str, str]:
    """Map each line's first word to the rest of the line, in file order. Duplicate keys are an error.

    `name` is a file, `-` or `command |`, with or without `ark:` in front.
    """
    if is_table_specifier(name):
        name = parse_rspecifier(name).name
    table: dict[str, str] = {}
    for number, key, value in read_keyed_lines(name):
        if key in table:
            raise InputError(f"{name}, line {number}: duplicate key {key}")
        table[key] = value
    return table


def read_utt2spk(name: str) -> dict[str, str]:
    speakers = read_text_table(name)
    for key, speaker in speakers.items():
        if not speaker or _SEPARATOR.search(speaker):
            raise InputError(f"{name}: key {key}: expected one speaker, found {speaker[:80]!r}")
    return speakers
