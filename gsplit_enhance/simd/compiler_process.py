"""Compile a kernel in a process of its own, which runs this module.

Short of memory, LLVM aborts and some libraries spin. Apart, the job can still report that, obey a signal
and release the cache's lock. It also keeps neither the compiler's memory nor its settings.
"""

import importlib
import io
import marshal
import os
import pickle
import signal
import subprocess
import sys
from typing import Any

import numpy as np

from gsplit_enhance.simd.machine_code import MachineCode

_MAX_CPU_SECONDS = 900
_SETTINGS = {
    "NUMBA_OPT": "0",  # `compile_kernel` optimises once, where Numba would again in every caller
    "NUMBA_DISABLE_JIT": "0",  # kernels are vector instructions, with no Python form
    "NUMBA_DISABLE_INTEL_SVML": "1",  # a job that runs the kernel will not have loaded that library
    "OPENBLAS_NUM_THREADS": "1",
}


def compile_apart(module: str, name: str, constants: int, arguments: tuple[Any, ...]) -> MachineCode:
    """Raises `ChildProcessError`, with all that the compiler printed as a note."""
    request = io.BytesIO()
    _TypePickler(request).dump((module, name, constants, arguments))
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=request.getvalue(),
        capture_output=True,
        env={**os.environ, **_SETTINGS, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )
    if done.returncode == 0:
        return MachineCode(*marshal.loads(done.stdout))
    printed = done.stderr.decode(errors="replace").strip()
    cause = signal.strsignal(-done.returncode) if done.returncode < 0 else printed.rpartition("\n")[2]
    error = ChildProcessError(
        f"cannot compile {name}: {cause}. If memory is limited, as by ulimit -v, "
        "run the command once with more, and later jobs will find the result in the cache"
    )
    error.add_note(printed)
    raise error


class _TypePickler(pickle.Pickler):
    """Sends each array as a tiny one of the same Numba type."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return NotImplemented
        layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "strided"
        return _tiny_array, (value.dtype, value.ndim, layout, value.flags.writeable)


def _tiny_array(dtype: np.dtype, ndim: int, layout: str, writeable: bool) -> np.ndarray:
    array = np.zeros((3,) * ndim, dtype, "F" if layout == "F" else "C")
    if layout == "strided":
        array = array[::2]
    array.flags.writeable = writeable
    return array


def _serve() -> None:
    signal.setitimer(signal.ITIMER_PROF, _MAX_CPU_SECONDS)
    # Numba would load SciPy's BLAS, which no kernel calls and which retries a failed allocation for ever.
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    with os.fdopen(os.dup(1), "wb") as reply:
        os.dup2(2, 1)  # Numba's diagnostics print to standard output
        from gsplit_enhance.simd.compile import compile_kernel

        module, name, constants, arguments = pickle.load(sys.stdin.buffer)
        function = getattr(importlib.import_module(module), name).__wrapped__
        marshal.dump(tuple(compile_kernel(function, constants, arguments)), reply)


if __name__ == "__main__":
    _serve()
