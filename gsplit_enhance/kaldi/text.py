"""Line-based text files: scp lists, utt2spk, segments, transcripts and option files."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.mistakes import advice_on_text, first_bytes
from gsplit_enhance.kaldi.specifiers import is_table_specifier, parse_rspecifier
from gsplit_enhance.kaldi.streams import open_input

MAX_LINE_BYTES = 1 << 24

_CARRIAGE_RETURN = ord("\r")


def to_text(data: bytes) -> str:
    """Decode UTF-8 so that `to_bytes` restores the bytes of any other encoding."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _read_byte_lines(name: str) -> Iterator[tuple[int, bytes]]:
    """Lines are split as bytes, so that only ASCII white space separates fields, as in Kaldi."""
    with open_input(name) as stream:
        start = first_bytes(stream)
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES} bytes")
            line = line.removeprefix(BOM_UTF8).strip()  # `cat` leaves the mark on later lines too
            if 0 in line:
                fault = f"expected UTF-8 text, found binary data or UTF-16{advice_on_text(start)}"
                raise InputError(f"{name}, line {number}: {fault}")
            if _CARRIAGE_RETURN in line:
                raise InputError(f"{name}, line {number}: carriage return inside a line; end lines with LF")
            if line:
                yield number, line


def read_lines(name: str) -> Iterator[tuple[int, str]]:
    """Yield the number and stripped text of each non-blank line of a file, `-` or `command |`."""
    for number, line in _read_byte_lines(name):
        yield number, to_text(line)


def read_keyed_lines(name: str) -> Iterator[tuple[int, str, str]]:
    """Yield each line's number, its first word and the rest, which may be empty."""
    for number, line in _read_byte_lines(name):
        fields = line.split(None, 1)
        yield number, to_text(fields[0]), to_text(fields[1]) if len(fields) > 1 else ""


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
        if len(to_bytes(speaker).split()) != 1:
            raise InputError(f"{name}: key {key}: expected one speaker, found {speaker[:80]!r}")
    return speakers
