"""Turn a compiled kernel into a Python function, without importing the Numba package.

The machine code calls into three small extension modules of Numba's. They load in a millisecond by
themselves, and this module gives their functions the names that Numba would.
"""

import builtins
import ctypes
import functools
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any, NamedTuple

from gsplit_enhance.simd.cache import folder_of

_kept_alive: list[Any] = []


class MachineCode(NamedTuple):
    object_file: bytes
    entry_point: str  # a C function of (module, arguments, keywords)
    environment: str  # a pointer that the entry point expects to be set


def link(code: MachineCode) -> Callable[[tuple[Any, ...]], Any]:
    """The kernel, as a function of the tuple of its arguments."""
    import llvmlite.binding as llvm  # slow, and --help has no need of it

    _register_runtime()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    environment = _extension("numba._dynfunc").Environment({})
    ctypes.c_void_p.from_address(engine.get_global_value_address(code.environment)).value = id(environment)
    _kept_alive.extend([engine, environment])
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    entry_point = prototype(engine.get_function_address(code.entry_point))
    return lambda arguments: entry_point(None, arguments, None)


def is_linkable(symbol: str) -> bool:
    """Whether `link` will find this symbol. LLVM aborts the process if one is missing."""
    return symbol.startswith("llvm.") or symbol in _register_runtime() or hasattr(ctypes.pythonapi, symbol)


@functools.cache
def _register_runtime() -> dict[str, int]:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    memory = _extension("numba.core.runtime._nrt_python")
    memory.memsys_use_cpython_allocator()
    symbols = {("" if name[0] == "_" else "NRT_") + name: at for name, at in memory.c_helpers.items()}
    for helpers in ("numba._helperlib", "numba._dynfunc"):
        symbols |= {"numba_" + name: at for name, at in _extension(helpers).c_helpers.items()}
    # Numba's code takes these for the exception classes themselves, where CPython's are pointers to them.
    for name, value in vars(builtins).items():
        if isinstance(value, type) and issubclass(value, BaseException):
            symbols["PyExc_" + name] = id(value)
    for name, address in symbols.items():
        llvm.add_symbol(name, address)
    return symbols


def _extension(name: str) -> ModuleType:
    """Import an extension module without running the packages above it."""
    if name not in sys.modules:
        spec = PathFinder.find_spec(name, [str(folder_of("numba").joinpath(*name.split(".")[1:-1]))])
        if spec is None:
            raise ModuleNotFoundError(f"this version of Numba has no {name}")
        sys.modules[name] = module_from_spec(spec)
    return sys.modules[name]
