"""Compiling kernels once, into a disk cache that a cluster can share.

Numba's own cache misses changes in the functions a kernel calls, and its index is not safe against
concurrent writers. So each combination of sources, Numba version and CPU gets a folder of its own,
and a lock lets one job compile while the others wait for the result.
"""

import contextlib
import fcntl
import functools
import hashlib
import logging
import math
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.codegen import get_host_cpu_features

from gsplit_enhance.simd import LANES

_log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).resolve().parent.parent
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CPU_FEATURES = (
    numba.config.CPU_FEATURES if numba.config.CPU_FEATURES is not None else get_host_cpu_features()
)
_LAYOUT_FLAGS = 0x503  # C order, Fortran order, aligned, writeable
_loading = threading.Lock()

HAS_WIDE_REGISTERS = "+avx512f" in _CPU_FEATURES
"""Whether the target has 32 registers of 16 floats each, which decides register blocking."""


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A small function that only kernels call, compiled into its callers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def _on_cache_line(allocate: Callable[..., np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    memory = allocate(size + LANES, np.float32)
    start = -memory.__array_interface__["data"][0] // 4 % LANES
    return memory[start : start + size].reshape(shape)


def aligned_empty(*shape: int) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line, so that no vector straddles two."""
    return _on_cache_line(np.empty, shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    return _on_cache_line(np.zeros, shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """A C-contiguous float32 copy that starts on a cache line."""
    copy = aligned_empty(*array.shape)
    copy[...] = array
    return copy


@functools.cache
def _sources_digest(module: str) -> str:
    """Covers all that a kernel may call: its own package and this one."""
    folders = {Path(sys.modules[module].__file__ or "").resolve().parent, _PACKAGE / "simd"}
    digest = hashlib.sha256(
        f"{sys.version} {numba.__version__} {numba.config.CPU_NAME} {_CPU_FEATURES}".encode()
    )
    for path in sorted(path for folder in folders for path in folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _private_temporary_folder() -> Path:
    """Cached code is executed, so a folder in the shared temporary directory must be ours alone."""
    folder = Path(tempfile.gettempdir()) / f"gsplit-enhance-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users")
    return folder


def _cache_roots() -> Iterator[Path]:
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR) / "gsplit-enhance"
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gsplit-enhance"  # noqa: PTH111
    with contextlib.suppress(OSError):
        yield _private_temporary_folder()


@contextlib.contextmanager
def _locked_cache(name: str) -> Iterator[Path | None]:
    """The first cache folder that can be written and locked, or None."""
    for root in _cache_roots():
        with contextlib.ExitStack() as stack:
            try:
                (root / name).mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context((root / name / "lock").open("w")), fcntl.LOCK_EX)
            except OSError:
                continue
            yield root / name
            return
    yield None


class _Announcer(event.Listener):
    """Says once that a compile has begun, since it takes long enough to look like a hang."""

    def __init__(self, name: str, folder: Path | None) -> None:
        kept = f"kept in {folder}" if folder else "not kept, since no cache folder is writable"
        self.message = f"Compiling {name} for this CPU; this takes some seconds, and the result is {kept}"

    def on_start(self, _: Any) -> None:
        if self.message:
            _log.info(self.message)
        self.message = ""

    def on_end(self, _: Any) -> None:
        pass


class Kernel:
    """A compiled function for Python to call; see `kernel`."""

    def __init__(self, function: Callable[..., Any], constants: int) -> None:
        self._function = function
        self._constants = constants
        self._entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}
        self._dispatchers: list[Any] = []  # They own the entry points' machine code.
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        constants, rest = arguments[: self._constants], arguments[self._constants :]
        key = (constants, _kinds(rest))
        if key not in self._entry_points:
            signature = (*(numba.types.literal(int(size)) for size in constants), *map(numba.typeof, rest))
            with _loading:
                self._entry_points[key] = self._load(signature)
        return self._entry_points[key](*arguments)

    def _load(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        name = self._function.__name__
        with _locked_cache(f"{name}-{_sources_digest(self._function.__module__)}") as folder:
            dispatcher = numba.njit(**_OPTIONS)(self._function)
            if folder:
                previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
                dispatcher.enable_caching()
                numba.config.CACHE_DIR = previous
            with event.install_listener("numba:compile", _Announcer(name, folder)):
                entry_point = dispatcher.compile(signature)
        self._dispatchers.append(dispatcher)
        return entry_point


def _kinds(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """What decides the arguments' Numba types, found much faster than by `numba.typeof`."""
    return tuple(
        (item.dtype, item.ndim, item.flags.num & _LAYOUT_FLAGS) if isinstance(item, np.ndarray)
        else _kinds(item) if isinstance(item, tuple)
        else type(item)
        for item in arguments
    )  # fmt: skip


def kernel(constants: int = 0) -> Callable[[Callable[..., Any]], Kernel]:
    """Compile a function that Python calls with positional arguments. It releases the GIL.

    Its first `constants` arguments are integers fixed at compile time: loops over them unroll, they
    can shape tiles, and each combination of values is compiled and cached on its own.
    """
    return lambda function: Kernel(function, constants)
