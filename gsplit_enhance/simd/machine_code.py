"""A compiled kernel, and how Python calls it. Needs llvmlite but not Numba."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from gsplit_enhance.simd.target import target

_engines: list[Any] = []  # each owns the memory of one kernel's code


class MachineCode(NamedTuple):
    object_file: bytes
    entry_point: str  # a C function from the tuple of arguments to the result, both Python objects


def target_machine() -> Any:
    import llvmlite.binding as llvm  # slow, and --help has no need of it

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = target()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def load(code: MachineCode) -> Callable[[tuple[Any, ...]], Any]:
    """The kernel, as a function of the tuple of its arguments."""
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    _engines.append(engine)
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(
        engine.get_function_address(code.entry_point)
    )
