import fcntl
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from gsplit_enhance.simd.cache import argument_kinds

KERNELS = """
import numpy as np
from gsplit_enhance.simd.compile import kernel

@kernel(constants=1)
def scaled_sum(count, parts):
    matrix, (scale, column) = parts
    total = 0.0
    for row in range(count):
        total += scale * matrix[row // 2, column]
    return total

@kernel()
def describe(out, whole, real, flag):
    out[0], out[1], out[2] = whole, real, flag

@kernel()
def count_rows(matrix):
    return len(matrix)

@kernel()
def allocate(size):
    return np.ones(size).sum()
"""
PRELUDE = """
import logging, sys, numpy as np
from gsplit_enhance.simd.standalone import StandaloneKernel
logging.basicConfig(level=logging.INFO)
scaled_sum = StandaloneKernel("example.kernels", "scaled_sum", constants=1)
strided = np.arange(24.0).reshape(4, 6)[::-1, ::2]
print(scaled_sum(3, (strided, (0.5, 1))), "numba" in sys.modules)
"""
FROM_CACHE = "27.0 False\n"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "example").mkdir()
    (tmp_path / "example" / "kernels.py").write_text(KERNELS)
    places = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def start_python(code="", before="", **variables):
        return subprocess.Popen(
            [sys.executable, "-u", "-c", before + PRELUDE + code],
            cwd=tmp_path,
            env={**os.environ, **places, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start_python


def output(process):
    return process.communicate()[0]


def compiles(process, result=FROM_CACHE):
    text = output(process)
    assert text.endswith(result)
    return "Compiling scaled_sum" in text


def test_sixteen_cold_jobs_compile_once_and_say_so(start):
    assert sum(map(compiles, [start() for _ in range(16)])) == 1


def test_damage_another_cpu_and_new_sources_each_recompile(start, tmp_path):
    assert compiles(start())
    (cached,) = (tmp_path / "cache").rglob("*.code")
    cached.write_bytes(cached.read_bytes()[:-10])
    assert compiles(start())
    assert compiles(start(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=""))
    assert output(start()) == FROM_CACHE
    (tmp_path / "example" / "kernels.py").write_text(KERNELS.replace("total = 0.0", "total = 10.0"))
    assert compiles(start(), "37.0 False\n")


def test_an_unwritable_cache_costs_a_compile_and_names_the_remedy(start, tmp_path):
    (tmp_path / "cache").touch()  # unlike permissions, a file in the way stops root too
    text = output(start())
    assert "not kept" in text
    assert "set NUMBA_CACHE_DIR" in text
    assert text.endswith(FROM_CACHE)
    assert compiles(start(NUMBA_CACHE_DIR="chosen"))
    assert output(start(NUMBA_CACHE_DIR="chosen")) == FROM_CACHE


def test_numbers_pass_in_and_out_and_no_array_is_held(start):
    code = (
        "out = np.zeros(3); references = sys.getrefcount(out)\n"
        "describe = StandaloneKernel('example.kernels', 'describe')\n"
        "nothing = describe(out, np.int32(-7), np.float32(1.5), True)\n"
        "rows = StandaloneKernel('example.kernels', 'count_rows')(np.zeros((5, 0)))\n"
        "print(nothing, out.tolist(), rows, sys.getrefcount(out) - references)"
    )
    assert output(start(code)).endswith("None [-7.0, 1.5, 1.0] 5 0\n")


def test_a_kernel_that_needs_numbas_runtime_stops_with_the_reason(start):
    code = "StandaloneKernel('example.kernels', 'allocate')(3)"
    no_core_file = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    assert "a kernel allocated an array or raised" in output(start(code, before=no_core_file))


def test_numbas_debugging_switches_do_no_harm(start):
    assert compiles(start(NUMBA_DISABLE_JIT="1", NUMBA_DUMP_BYTECODE="1"))


def test_each_layout_is_compiled_as_it_is(start):
    code = (
        "matrix = np.asfortranarray(strided); matrix.flags.writeable = False\n"
        "print(scaled_sum(3, (matrix, (1.0, 1))))"
    )
    assert compiles(start(code), "54.0\n")


def test_the_compiler_does_not_load_the_blas_that_spins_when_memory_is_short(start, tmp_path):
    check = "import atexit, shutil; atexit.register(shutil.copyfile, '/proc/self/maps', 'maps')"
    (tmp_path / "example" / "kernels.py").write_text(KERNELS + check)
    assert compiles(start())
    libraries = (tmp_path / "maps").read_text()
    assert "llvmlite" in libraries
    assert not re.search(r"/scipy(\.libs|/linalg)/", libraries)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("import os; os.kill(os.getpid(), 9)", "Killed"), ("raise MemoryError", "MemoryError")],
)
def test_a_compiler_that_dies_is_reported(start, tmp_path, fault, cause):
    (tmp_path / "example" / "kernels.py").write_text(fault)
    assert f"ChildProcessError: cannot compile scaled_sum: {cause}. If memory is limited" in output(start())


def test_a_stuck_compile_is_announced_to_others_and_ends_with_its_job(start, tmp_path):
    os.mkfifo(tmp_path / "stuck")
    (tmp_path / "example" / "kernels.py").write_text(
        "import ctypes; held = open('stuck', 'w'); ctypes.pythonapi.pause()"
    )
    job = start(before="import signal, sys; signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))")
    with (tmp_path / "stuck").open() as held_by_compiler:
        with start() as waiter:
            assert "Waiting for another job" in waiter.stdout.readline()
            waiter.kill()
        job.send_signal(signal.SIGTERM)
        output(job)
        assert job.returncode == 143
        assert held_by_compiler.read() == ""
    (lock,) = (tmp_path / "cache").rglob("lock")
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_cached_code_needs_no_lock_and_lives_beside_numba(start, tmp_path):
    output(start())
    (lock,) = (tmp_path / "cache").rglob("lock")
    lock.unlink()
    lock.mkdir()  # as in a read-only cache, the lock cannot be opened
    text = output(
        start(
            "from example.kernels import scaled_sum as imported\n"
            "print(imported(1, (np.eye(2, dtype='f'), (2, 0))))"
        )
    )
    assert text.startswith(FROM_CACHE)
    assert text.endswith("2.0\n")


def test_a_single_row_needs_no_compile_of_its_own():
    assert argument_kinds((np.ones((1, 3)),)) == argument_kinds((np.ones((2, 3)),))
    assert argument_kinds((np.ones((3, 2)).T,)) != argument_kinds((np.ones((2, 3)),))
