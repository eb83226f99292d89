"""Tell whether the inputs of a finished job have changed."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from gsplit_enhance import __version__, builtin
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.option_files import read_option_file
from gsplit_enhance.kaldi.specifiers import is_table_specifier, parse_rspecifier, split_offset, split_range
from gsplit_enhance.kaldi.streams import is_input_pipe
from gsplit_enhance.kaldi.text import read_keyed_lines, to_bytes

# These read nothing but the files named on their command lines, unless one of those is a list of others.
_CONVERTERS = {"cat", "ffmpeg", "flac", "gunzip", "gzip", "lame", "mpg123", "sox", "sph2pipe", "zcat"}
_HIDES_AN_INPUT = re.compile(r"[$`*?<>;&(){}\[~]|://|concat|movie=|\.m3u|\.pls")


def fingerprint(script: Path, settings: Iterable[str]) -> str:
    """Changes with the files that an scp points to, with the settings, and with the files that those name.

    If the script holds a command whose inputs cannot be known, it never repeats.
    """
    digest = hashlib.sha256(to_bytes(__version__) + script.read_bytes())
    for state in _states_of_files(script):
        digest.update(repr(state).encode())
    for content in _contents(settings):
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()[:16]


def _contents(settings: Iterable[str]) -> Iterator[bytes]:
    for setting in settings:
        yield to_bytes(setting)
        option, _, name = setting.partition("=") if setting.startswith("--") else ("", "", setting)
        if option.endswith("config") and name:
            yield from _contents(
                f"--{key}={value}" for key, value in read_option_file(name) if key != "config"
            )
            continue
        name = parse_rspecifier(name).name if is_table_specifier(name) else builtin.resolve(name, ".mdl")
        if _state(name):
            yield Path(name).read_bytes()


def _states_of_files(script: Path) -> Iterator[object]:
    for location in dict.fromkeys(_source_of(line) for _, _, line in read_keyed_lines(str(script))):
        names = _words_of_converters(location[:-1]) if is_input_pipe(location) else [location]
        states = list(map(_state, names))
        yield states if any(states) else os.urandom(16)


def _source_of(location: str) -> str:
    try:
        return split_offset(split_range(location)[0])[0]
    except InputError:  # the job will report it
        return location


def _words_of_converters(command: str) -> list[str]:
    """Nothing, unless the command is a plain pipeline of converters."""
    try:
        stages = [] if _HIDES_AN_INPUT.search(command) else list(map(shlex.split, command.split("|")))
    except ValueError:
        return []
    if not all(words and Path(words[0]).name in _CONVERTERS for words in stages):
        return []
    return [word for words in stages for word in words[1:]]


def _state(name: str) -> tuple[int, ...] | None:
    """Of a regular file. Its change time moves even when `cp -p` or `touch` restores the other."""
    try:
        status = Path(name).stat() if Path(name).is_file() else None
    except OSError:
        return None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
