"""The decorators that make kernels, and the compiler behind them. `standalone` keeps and runs the result."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import get_host_cpu_features

from gsplit_enhance.simd.linker import MachineCode, is_linkable
from gsplit_enhance.simd.standalone import StandaloneKernel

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


def kernel(constants: int = 0) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a module-level function that Python calls with positional arguments. It releases the GIL.

    Its first `constants` arguments are integers fixed at compile time: loops over them unroll, they
    can shape tiles, and each combination of values is compiled and cached on its own. A caller that
    names the kernel in a `StandaloneKernel`, instead of importing it, is spared importing Numba.
    """
    return lambda function: functools.update_wrapper(
        StandaloneKernel(function.__module__, function.__name__, constants), function
    )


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
