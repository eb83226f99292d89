"""The decorators that make kernels, and the compiler behind them. `standalone` keeps and runs the result."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba

from gsplit_enhance.simd.entry_point import entry_point
from gsplit_enhance.simd.machine_code import MachineCode, target_machine
from gsplit_enhance.simd.standalone import StandaloneKernel

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_FATAL_ERROR = """
@message = private constant [38 x i8] c"a kernel allocated an array or raised\\00"
declare void @Py_FatalError(i8*)
"""
_STAND_IN = """
define void @"{}"() {{
  call void @Py_FatalError(i8* bitcast ([38 x i8]* @message to i8*))
  unreachable
}}
"""


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """A small function that only kernels call, compiled into its callers."""
    return numba.njit(forceinline=True, **_OPTIONS)(function)


def expanded(function: Callable[..., Any]) -> Any:
    """A function whose source is copied into its callers, so that it can return new tiles."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def kernel(
    constants: int = 0, llvm_options: tuple[str, ...] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a module-level function that Python calls with positional arguments. It releases the GIL.

    Its first `constants` arguments are integers, or named tuples of them, fixed at compile time: loops over
    them unroll, they can shape tiles, and each combination of values is compiled and cached on its own. A
    caller that names the kernel in a `StandaloneKernel`, instead of importing it, is spared importing Numba.
    """

    def declare(function: Callable[..., Any]) -> Callable[..., Any]:
        vars(function)["llvm_options"] = llvm_options
        standalone = StandaloneKernel(function.__module__, function.__name__, constants)
        return functools.update_wrapper(standalone, function)

    return declare


def compile_kernel(function: Callable[..., Any], constants: int, arguments: tuple[Any, ...]) -> MachineCode:
    kinds = [*map(_literal, arguments[:constants]), *map(numba.typeof, arguments[constants:])]
    entry = entry_point(subroutine(function), numba.types.Tuple(kinds))
    # Numba marks its reference counting so. Inlined it vanishes, since a kernel's arrays are all borrowed.
    module = llvm.parse_assembly(entry.inspect_llvm().replace("{ noinline }", "{ nounwind }"))
    _stand_in_for_runtime(module)
    for value in (*module.functions, *module.global_variables):
        is_called_apart = value.linkage == llvm.Linkage.weak_any
        if not (value.is_declaration or is_called_apart or value.name == entry.native_name):
            value.linkage = "internal"
    for option in vars(function)["llvm_options"]:
        llvm.set_option("", option)
    machine = target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    return MachineCode(machine.emit_object(module), entry.native_name)


def _literal(constant: Any) -> Any:
    if isinstance(constant, tuple):
        return numba.types.NamedTuple([*map(_literal, constant)], type(constant))
    return numba.types.literal(int(constant))


def _stand_in_for_runtime(module: Any) -> None:
    """Numba's runtime, which allocates and raises, will not be there. Reaching it stops with a message."""
    missing = [
        function.name
        for function in module.functions
        if function.is_declaration
        and not function.name.startswith("llvm.")
        and not hasattr(ctypes.pythonapi, function.name)
    ]
    module.link_in(llvm.parse_assembly(_FATAL_ERROR + "".join(map(_STAND_IN.format, missing))))
