import os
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
COMPILED, FROM_CACHE = "27.0 True\n", "27.0 False\n"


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

    def start_python(code="", **variables):
        return subprocess.Popen(
            [sys.executable, "-c", PRELUDE + code],
            cwd=tmp_path,
            env={**os.environ, **places, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start_python


def output(process):
    return process.communicate()[0]


def test_sixteen_cold_jobs_compile_once_and_say_so(start):
    *others, compiler = sorted(map(output, [start() for _ in range(16)]))
    assert others == [FROM_CACHE] * 15
    assert "Compiling scaled_sum" in compiler
    assert compiler.endswith(COMPILED)


def test_damage_another_cpu_and_new_sources_each_recompile(start, tmp_path):
    assert output(start()).endswith(COMPILED)
    (cached,) = (tmp_path / "cache").rglob("*.code")
    cached.write_bytes(cached.read_bytes()[:-10])
    assert output(start()).endswith(COMPILED)
    assert output(start(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")).endswith(COMPILED)
    assert output(start()) == FROM_CACHE
    (tmp_path / "example" / "kernels.py").write_text(KERNELS.replace("total = 0.0", "total = 10.0"))
    assert output(start()).endswith("37.0 True\n")


def test_an_unwritable_home_falls_back_to_a_private_temporary_folder(start, tmp_path):
    (tmp_path / "cache").touch()  # unlike permissions, a file in the way stops root too
    assert output(start()).endswith(COMPILED)
    assert output(start()) == FROM_CACHE
    (tmp_path / "tmp" / f"gsplit-enhance-{os.getuid()}").chmod(0o777)
    distrustful = output(start())
    assert "not kept" in distrustful
    assert distrustful.endswith(COMPILED)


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
