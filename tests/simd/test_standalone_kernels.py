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
    if column >= matrix.shape[1]:
        raise IndexError("no such column")
    terms = np.empty(count)
    total = 0.0
    for row in range(count):
        terms[row] = scale * matrix[row, column]
        total += terms[row // 2]
    return total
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
    (tmp_path / "tmp").mkdir()
    places = {
        "NUMBA_CACHE_DIR": "",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "TMPDIR": str(tmp_path / "tmp"),
    }

    def start_python(code="", before="", **variables):
        return subprocess.Popen(
            [sys.executable, "-c", before + PRELUDE + code],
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


def test_an_unwritable_home_falls_back_to_a_private_temporary_folder(start, tmp_path):
    (tmp_path / "cache").touch()  # unlike permissions, a file in the way stops root too
    assert compiles(start())
    assert output(start()) == FROM_CACHE
    (tmp_path / "tmp" / f"gsplit-enhance-{os.getuid()}").chmod(0o777)
    distrustful = output(start())
    assert "not kept" in distrustful
    assert distrustful.endswith(FROM_CACHE)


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


def test_cached_code_needs_no_lock_raises_exceptions_and_lives_beside_numba(start, tmp_path):
    output(start())
    (lock,) = (tmp_path / "cache").rglob("lock")
    lock.unlink()
    lock.mkdir()  # as in a read-only cache, the lock cannot be opened
    text = output(
        start(
            "try: scaled_sum(3, (strided, (1.0, 3)))\n"
            "except IndexError as error: print(error)\n"
            "from example.kernels import scaled_sum as imported\n"
            "print(imported(1, (np.eye(2, dtype='f'), (2, 0))))"
        )
    )
    assert text.startswith(FROM_CACHE + "no such column\n")
    assert text.endswith("2.0\n")


def test_a_single_row_needs_no_compile_of_its_own():
    assert argument_kinds((np.ones((1, 3)),)) == argument_kinds((np.ones((2, 3)),))
    assert argument_kinds((np.ones((3, 2)).T,)) != argument_kinds((np.ones((2, 3)),))
