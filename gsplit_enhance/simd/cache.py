"""Where compiled kernels are kept, and under what name. Does not import Numba."""

import contextlib
import fcntl
import functools
import hashlib
import logging
import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from gsplit_enhance.simd.target import target

_log = logging.getLogger(__name__)

_LAYOUT_FLAGS = 0x503  # C order, Fortran order, aligned, writeable
# A single row is in both orders, and Numba compiles it as C order.
_LAYOUTS = [flags & ~2 if flags & 1 else flags for flags in range(_LAYOUT_FLAGS + 1)]


@functools.cache
def sources_digest(module: str) -> str:
    """Covers the compiler, the CPU, and all that a kernel may call: its own package and this one."""
    import llvmlite  # each release of Numba requires its own

    digest = hashlib.sha256(f"{sys.version} {llvmlite.__version__} {target()}".encode())
    sources = {path for folder in (_folder_of(module), _folder_of(__name__)) for path in folder.glob("*.py")}
    for path in sorted(sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def argument_kinds(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """What decides the arguments' Numba types, found much faster than by `numba.typeof`."""
    return tuple([
        (item.dtype, item.ndim, _LAYOUTS[item.flags.num & _LAYOUT_FLAGS]) if isinstance(item, np.ndarray)
        else argument_kinds(item) if isinstance(item, tuple)
        else type(item)
        for item in arguments
    ])  # fmt: skip


def cache_root() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache")) / "gsplit-enhance"  # noqa: PTH111  # never raises


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Whether the folder could be made and locked. A job whose home is read-only must still run."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _lock(stack.enter_context((folder / "lock").open("w")))
            is_locked = True
        except OSError:
            is_locked = False
        yield is_locked


def _lock(file: IO[str]) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _log.info("Waiting for another job, which is compiling and holds %s", file.name)
        fcntl.flock(file, fcntl.LOCK_EX)


def _folder_of(module: str) -> Path:
    """Where a module's source is, found without importing it."""
    source = (
        sys.modules[module].__file__ if module in sys.modules else getattr(find_spec(module), "origin", None)
    )
    if source is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    return Path(source).resolve().parent
