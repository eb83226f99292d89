"""Parse Kaldi's names for tables (`ark,t:-`) and for single objects (`feats.ark:12[0:9]`)."""

import re
from typing import NamedTuple

from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.mistakes import advice_on_name

_READ_FLAGS = {"b", "t", "bg", "p", "np", "s", "ns", "cs", "ncs", "o", "no"}
_WRITE_FLAGS = {"b", "t", "f", "nf", "p"}
_SPAN = re.compile(r"([0-9]{1,10}):([0-9]{1,10})|:")
_OFFSET = re.compile(r"(.+):([0-9]{1,18})", re.DOTALL)

# Kaldi tolerates a row range that ends this far past the matrix, because segment times are rounded.
MAX_ROWS_PAST_END = 3


class ReadSpecifier(NamedTuple):
    is_script: bool
    name: str
    permissive: bool
    sorted: bool
    called_sorted: bool
    once: bool


class WriteSpecifier(NamedTuple):
    """With `archive` unset, `script` is an existing list that gives each key's output file."""

    archive: str | None
    script: str | None
    text: bool
    flush: bool
    permissive: bool


class MatrixRange(NamedTuple):
    rows: slice
    columns: slice


def _split(specifier: str, allowed: set[str], example: str) -> tuple[list[str], list[str], str]:
    """Return the table kinds, the other flags and what follows the colon."""
    prefix, colon, name = specifier.partition(":")
    words = [word.strip() for word in prefix.split(",")]
    kinds = [word for word in words if word in ("ark", "scp")]
    flags = [word for word in words if word not in kinds]
    if not (colon and kinds and name.strip()):
        advice = advice_on_name(specifier)
        raise InputError(f"{specifier!r} is not a table specifier; expected a form such as {example}{advice}")
    for flag in flags:
        if flag not in allowed:
            raise InputError(f"{specifier!r}: unknown flag {flag!r}; expected {', '.join(sorted(allowed))}")
    return kinds, flags, name.strip()


def _is_on(flags: list[str], on: str, off: str) -> bool:
    """The last of a flag and its negation wins."""
    return [off, *(flag for flag in flags if flag in (on, off))][-1] == on


def parse_rspecifier(specifier: str) -> ReadSpecifier:
    kinds, flags, name = _split(specifier, _READ_FLAGS, "ark:FILE, scp:FILE, ark:- or 'ark:COMMAND |'")
    if len(kinds) > 1:
        raise InputError(f"{specifier!r}: an input is either ark or scp, not both")
    permissive, is_sorted, called_sorted, once = (_is_on(flags, f, "n" + f) for f in ("p", "s", "cs", "o"))
    return ReadSpecifier(kinds == ["scp"], name, permissive, is_sorted, called_sorted, once)


def parse_wspecifier(specifier: str) -> WriteSpecifier:
    kinds, flags, name = _split(specifier, _WRITE_FLAGS, "ark:FILE, ark,t:- or ark,scp:ARCHIVE,SCRIPT")
    settings = _is_on(flags, "t", "b"), _is_on(flags, "f", "nf"), "p" in flags
    if kinds == ["ark"]:
        return WriteSpecifier(name, None, *settings)
    if kinds == ["scp"]:
        return WriteSpecifier(None, name, *settings)
    archive, _, script = (part.strip() for part in name.partition(","))
    if kinds != ["ark", "scp"] or not (archive and script):
        raise InputError(f"{specifier!r}: to write both files, use ark,scp:ARCHIVE,SCRIPT in that order")
    return WriteSpecifier(archive, script, *settings)


def is_table_specifier(name: str) -> bool:
    """Tell `ark:trans.1` from `final.mat`, for arguments that may be either."""
    prefix, colon, _ = name.partition(":")
    return bool(colon) and not {"ark", "scp"}.isdisjoint(prefix.split(","))


def split_offset(name: str) -> tuple[str, int | None]:
    """Split `file:123` into the file and the byte offset."""
    match = _OFFSET.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def split_range(location: str) -> tuple[str, MatrixRange | None]:
    """Split `name[r0:r1,c0:c1]` into the name and the range, whose ends are inclusive."""
    if not location.endswith("]"):
        return location, None
    name, _, text = location[:-1].rpartition("[")
    spans = [_SPAN.fullmatch(span.strip()) for span in text.split(",")]
    slices = [slice(int(span[1]), int(span[2]) + 1) if span[1] else slice(None) for span in spans if span]
    backwards = any(span.stop is not None and span.start >= span.stop for span in slices)
    if not name or not all(spans) or len(spans) > 2 or backwards:
        raise InputError(f"bad range [{text}]; expected [r0:r1], [r0:r1,c0:c1] or [:,c0:c1]")
    return name.rstrip(), MatrixRange(*[*slices, slice(None)][:2])
