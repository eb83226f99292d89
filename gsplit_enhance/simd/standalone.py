"""Call a kernel without importing Numba, which costs each process half a second.

    cepstra = StandaloneKernel("gsplit_enhance.frontend.mfcc_kernel", "cepstra")

The kernel's module is imported only to compile it. Later processes link the cached code with llvmlite.
"""

import contextlib
import ctypes
import hashlib
import logging
import marshal
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from gsplit_enhance.simd.cache import announcement, argument_kinds, cache_roots, locked_cache, sources_digest

ENTRY_POINT = "gsplit_entry_point"

_log = logging.getLogger(__name__)
_loading = threading.Lock()
_engines: list[Any] = []  # They own the machine code.


class StandaloneKernel:
    """Stands in for the `@kernel` called `name` in `module`, with the same `constants`.

    The kernel must allocate no arrays, since that needs Numba's runtime. It takes arrays, numbers and
    tuples of those, and returns a number or nothing.
    """

    def __init__(self, module: str, name: str, constants: int = 0) -> None:
        self._module, self._name, self._constants = module, name, constants
        self._entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        key = (arguments[: self._constants], argument_kinds(arguments))
        if key not in self._entry_points:
            with _loading:
                self._entry_points[key] = _link(self._object_files(key, arguments))
        return self._entry_points[key](arguments)

    def _object_files(self, key: tuple[Any, ...], arguments: tuple[Any, ...]) -> list[bytes]:
        folder_name = f"{self._name}-{sources_digest(self._module)}"
        file_name = hashlib.sha256(repr(key).encode()).hexdigest()[:16] + ".code"
        for root in cache_roots():
            if objects := _read(root / folder_name / file_name):
                return objects
        with locked_cache(folder_name) as folder:
            if folder and (objects := _read(folder / file_name)):  # another job held the lock first
                return objects
            _log.info(announcement(self._name, folder))
            from gsplit_enhance.simd.export import export_kernel

            objects = export_kernel(self._module, self._name, self._constants, arguments, ENTRY_POINT)
            if folder:
                with contextlib.suppress(OSError):
                    (folder / file_name).write_bytes(zlib.compress(marshal.dumps(objects)))
            return objects


def _read(path: Path) -> list[bytes] | None:
    """None if the file is absent or, by zlib's checksum, unfinished or damaged."""
    try:
        return marshal.loads(zlib.decompress(path.read_bytes()))
    except (OSError, zlib.error):
        return None


def _link(objects: list[bytes]) -> Callable[..., Any]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    for code in objects:
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(engine.get_function_address(ENTRY_POINT))
