"""Kernels that are compiled once, into a disk cache that a cluster can share.

Numba's own cache misses changes in the functions a kernel calls, is not safe against concurrent writers, and
takes half a second to import and start. Here each combination of sources, compiler and CPU gets a folder of
machine code, a lock lets one job compile while the others wait, and reading needs neither Numba nor a lock.
"""

import contextlib
import hashlib
import logging
import marshal
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gsplit_enhance.simd.cache import argument_kinds, cache_root, locked, sources_digest
from gsplit_enhance.simd.machine_code import MachineCode, load

_log = logging.getLogger(__name__)
_loading = threading.Lock()
_NOT_KEPT = "not kept, since {} cannot be written; set NUMBA_CACHE_DIR to a folder that can"


class StandaloneKernel:
    """The `@kernel` called `name` in `module`, with the same `constants`.

    `module`, and with it Numba, is imported only by the compiler's process. A kernel takes arrays,
    numbers and tuples of those. It returns one number or nothing, and neither allocates arrays nor raises.
    """

    def __init__(self, module: str, name: str, constants: int = 0) -> None:
        self._module, self._name, self._constants = module, name, constants
        self._entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        key = (arguments[: self._constants], argument_kinds(arguments[self._constants :]))
        if (entry_point := self._entry_points.get(key)) is None:
            with _loading:
                if key not in self._entry_points:
                    self._entry_points[key] = load(self._machine_code(key, arguments))
            entry_point = self._entry_points[key]
        return entry_point(arguments)

    def _machine_code(self, key: tuple[Any, ...], arguments: tuple[Any, ...]) -> MachineCode:
        folder = cache_root() / f"{self._name}-{sources_digest(self._module)}"
        variant = f"{self._module} {[np.array(constant).tolist() for constant in key[0]]} {key[1]}"
        path = folder / (hashlib.sha256(variant.encode()).hexdigest()[:16] + ".code")
        if code := _read(path):
            return code
        with locked(folder) as is_writable:
            if code := _read(path):  # another job held the lock first
                return code
            fate = f"kept in {folder}" if is_writable else _NOT_KEPT.format(cache_root())
            _log.info(
                "Compiling %s for this CPU; this takes some seconds, and the result is %s", self._name, fate
            )
            from gsplit_enhance.simd.compiler_process import compile_apart  # seldom needed

            code = compile_apart(self._module, self._name, self._constants, arguments)
            with contextlib.suppress(OSError):  # a full disk costs the next job a compile, no more
                path.write_bytes(zlib.compress(marshal.dumps(tuple(code))))
            return code


def _read(path: Path) -> MachineCode | None:
    """None if the file is absent or, by zlib's checksum, unfinished or damaged."""
    try:
        return MachineCode(*marshal.loads(zlib.decompress(path.read_bytes())))
    except OSError, zlib.error:
        return None
