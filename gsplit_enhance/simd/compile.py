"""The decorators that make kernels, and the compiler behind them. `standalone` keeps and runs the result."""

import functools
import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import event
from numba.core.codegen import get_host_cpu_features

from gsplit_enhance.simd.cache import announcement, argument_kinds, locked_cache, sources_digest
from gsplit_enhance.simd.linker import MachineCode, is_linkable
from gsplit_enhance.simd.memory import aligned, aligned_empty, aligned_zeros  # noqa: F401

_log = logging.getLogger(__name__)
_loading = threading.Lock()
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CPU_FEATURES = (
    numba.config.CPU_FEATURES if numba.config.CPU_FEATURES is not None else get_host_cpu_features()
)

HAS_WIDE_REGISTERS = "+avx512f" in _CPU_FEATURES
"""Whether the target has 32 registers of 16 floats each, which decides register blocking."""


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A small function that only kernels call, compiled into its callers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


class _Announcer(event.Listener):
    """Says once that a compile has begun, since it takes long enough to look like a hang."""

    def __init__(self, name: str, folder: Path | None) -> None:
        self.message = announcement(name, folder)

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
        key = (constants, argument_kinds(rest))
        if key not in self._entry_points:
            signature = (*(numba.types.literal(int(size)) for size in constants), *map(numba.typeof, rest))
            with _loading:
                self._entry_points[key] = self._load(signature)
        return self._entry_points[key](*arguments)

    def _load(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        name = self._function.__name__
        with locked_cache(f"{name}-{sources_digest(self._function.__module__)}") as folder:
            dispatcher = numba.njit(**_OPTIONS)(self._function)
            if folder:
                previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
                dispatcher.enable_caching()
                numba.config.CACHE_DIR = previous
            with event.install_listener("numba:compile", _Announcer(name, folder)):
                entry_point = dispatcher.compile(signature)
        self._dispatchers.append(dispatcher)
        return entry_point


def kernel(constants: int = 0) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a module-level function that Python calls with positional arguments. It releases the GIL.

    Its first `constants` arguments are integers fixed at compile time: loops over them unroll, they
    can shape tiles, and each combination of values is compiled and cached on its own. A caller that
    names the kernel in a `StandaloneKernel`, instead of importing it, is spared importing Numba.
    """
    return lambda function: Kernel(function, constants)


def compile_kernel(function: Callable[..., Any], constants: int, arguments: tuple[Any, ...]) -> MachineCode:
    literals = (numba.types.literal(int(size)) for size in arguments[:constants])
    signature = (*literals, *map(numba.typeof, arguments[constants:]))
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    _, _, (object_file, bitcode) = compiled.library.serialize_using_object_code()
    module = llvm.parse_bitcode(bitcode)
    needed = [value.name for value in (*module.functions, *module.global_variables) if value.is_declaration]
    if missing := [symbol for symbol in needed if not is_linkable(symbol)]:
        raise TypeError(f"{function.__name__} needs symbols that only Numba has: {', '.join(missing)}")
    return MachineCode(object_file, compiled.fndesc.llvm_cpython_wrapper_name, compiled.fndesc.env_name)
