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

_log = logging.getLogger(__name__)

_TARGET_VARIABLES = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX")
_LAYOUT_FLAGS = 0x503  # C order, Fortran order, aligned, writeable
# A single row is in both orders, and Numba compiles it as C order.
_LAYOUTS = [flags & ~2 if flags & 1 else flags for flags in range(_LAYOUT_FLAGS + 1)]


@functools.cache
def sources_digest(module: str) -> str:
    """Covers the compiler, the CPU, and all that a kernel may call: its own package and this one."""
    import llvmlite.binding as llvm  # slow, and --help has no need of it

    target = [os.environ.get(name) for name in _TARGET_VARIABLES]
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{sys.version} {llvm.llvm_version_info} {host} {target}".encode())
    sources = {path for folder in (folder_of(module), folder_of(__name__)) for path in folder.glob("*.py")}
    for path in [folder_of("numba") / "_version.py", *sorted(sources)]:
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


def cache_roots() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "gsplit-enhance"
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gsplit-enhance"  # noqa: PTH111
    with contextlib.suppress(OSError):
        yield _private_temporary_folder()


@contextlib.contextmanager
def locked_cache(name: str) -> Iterator[Path | None]:
    """The first cache folder that can be written and locked, or None."""
    for root in cache_roots():
        with contextlib.ExitStack() as stack:
            try:
                (root / name).mkdir(parents=True, exist_ok=True)
                _lock(stack.enter_context((root / name / "lock").open("w")))
            except OSError:
                continue
            yield root / name
            return
    yield None


def _lock(file: IO[str]) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _log.info("Waiting for another job, which is compiling and holds %s", file.name)
        fcntl.flock(file, fcntl.LOCK_EX)


def announcement(name: str, folder: Path | None) -> str:
    """What to log before a compile, which takes long enough to look like a hang."""
    kept = f"kept in {folder}" if folder else "not kept, since no cache folder is writable"
    return f"Compiling {name} for this CPU; this takes some seconds, and the result is {kept}"


def folder_of(module: str) -> Path:
    """Where a module's source is, found without importing it."""
    source = (
        sys.modules[module].__file__ if module in sys.modules else getattr(find_spec(module), "origin", None)
    )
    if source is None:
        raise ModuleNotFoundError(f"No module named {module!r}")
    return Path(source).resolve().parent


def _private_temporary_folder() -> Path:
    """Cached code is executed, so a folder in the shared temporary directory must be ours alone."""
    import tempfile  # slow to import, and seldom needed

    folder = Path(tempfile.gettempdir()) / f"gsplit-enhance-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users")
    return folder
