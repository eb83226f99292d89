"""Recognise one kind of input given in place of another. Advice is the ending of an error, or ""."""

import re
from io import BufferedReader

_AUDIO = re.compile(rb"(RIF[FX]|RF64).{4}WAVE|FORM.{4}AIF|fLaC|OggS|NIST_1A|ID3[\2-\4]|\xff[\xe2-\xfb]", re.S)
_AUDIO_NAME = re.compile(r"\.(wav|flac|sph|mp3|ogg|opus|m4a|aiff?)$", re.I)
_MATRIX = re.compile(rb"\0B[FDC]M|\s*\[\s")
_ARCHIVE = re.compile(rb"[^\x00-\x20]+[ \t](\0B|\s*\[\s|RIF[FX])")
_SCRIPT = re.compile(rb"[^\x00-\x20]+[ \t]+[^\x00-\x20\[][^\x00-\x1f]*([./][^\x00-\x1f]+|\|)\s*?(\n|$)")

_AUDIO_ADVICE = (
    "; this is audio: list it in a wav.scp as 'KEY FILE' and make features with "
    "'compute-mfcc scp:wav.scp ark:feats.ark', or enhance the sound itself with enhance-audio"
)


def first_bytes(stream: BufferedReader) -> bytes:
    """Enough of what comes next to recognise it by, left unread."""
    return stream.peek(1)[:512]


def advice_on_name(name: str) -> str:
    """For an argument that should have been a table specifier."""
    return _AUDIO_ADVICE if _AUDIO_NAME.search(name) else ""


def advice_on_matrix(start: bytes) -> str:
    """For the first bytes of what should have been one matrix."""
    return _AUDIO_ADVICE if _AUDIO.match(start) else _advice_on_offset(start)


def advice_on_recording(start: bytes) -> str:
    """For the first bytes of what should have been one recording."""
    if _MATRIX.match(start):
        return "; these are features, which cannot stand in for audio: give the wav.scp"
    return _advice_on_offset(start)


def _advice_on_offset(start: bytes) -> str:
    if _ARCHIVE.match(start):
        return (
            "; this is a whole archive: read it as ark:FILE, or give the entry's offset as FILE:OFFSET, "
            "as in the scp that ark,scp:ARCHIVE,SCRIPT writes"
        )
    return ""


def advice_on_archive(start: bytes) -> str:
    """For the first bytes of what should have been an archive."""
    if _AUDIO.match(start):
        return _AUDIO_ADVICE
    return "; this looks like a list of files: read it with scp:" if _SCRIPT.match(start) else ""


def advice_on_text(start: bytes) -> str:
    """For the first bytes of what should have been a list."""
    if _AUDIO.match(start):
        return _AUDIO_ADVICE
    return "; this is an archive: read it with ark:" if _ARCHIVE.match(start) else ""
