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
def scaled_sum(count, parts, negate):
    matrix, (scale, column) = parts
    if column >= matrix.shape[1]:
        raise IndexError("no such column")
    total = 0.0
    for row in range(count):
        total += scale * matrix[row, column]
    return -total if negate else total

@kernel()
def allocating(size):
    return np.ones(size).sum()
"""
PRELUDE = """
import logging, sys, numpy as np
from gsplit_enhance.simd.standalone import StandaloneKernel
logging.basicConfig(level=logging.INFO)
scaled_sum = StandaloneKernel("example.kernels", "scaled_sum", constants=1)
strided = np.arange(24.0).reshape(4, 6)[::-1, ::2]
"""
CALL = "print(scaled_sum(2, (strided, (0.5, 1)), True), 'numba' in sys.modules)"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "example").mkdir()
    (tmp_path / "example" / "kernels.py").write_text(KERNELS)

    def start_python(code, **variables):
        return subprocess.Popen(
            [sys.executable, "-c", PRELUDE + code],
            cwd=tmp_path,
            env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start_python


def output(process):
    return process.communicate()[0]


def test_compiles_once_and_again_only_when_it_must(start, tmp_path):
    together = sorted(map(output, [start(CALL) for _ in range(3)]))
    assert together[:2] == ["-17.0 False\n"] * 2
    assert "Compiling scaled_sum" in together[2]
    assert together[2].endswith("-17.0 True\n")

    (cached,) = (tmp_path / "cache").rglob("*.code")
    cached.write_bytes(cached.read_bytes()[:-10])
    assert output(start(CALL)).endswith("-17.0 True\n")
    assert output(start(CALL, NUMBA_CPU_NAME="generic")).endswith("-17.0 True\n")
    assert output(start(CALL)) == "-17.0 False\n"

    (tmp_path / "example" / "kernels.py").write_text(KERNELS.replace("total = 0.0", "total = 10.0"))
    assert output(start(CALL)).endswith("-27.0 True\n")


def test_constants_types_and_exceptions(start):
    text = output(
        start(
            "print([scaled_sum(3, (strided, (1.0, 0)), False), scaled_sum(1, (np.eye(2, dtype='f'), (2, 0)), False)])\n"
            "scaled_sum(3, (strided, (1.0, 3)), False)"
        )
    )
    assert "[36.0, 2.0]" in text
    assert "RuntimeError: the kernel scaled_sum raised" in text


def test_a_single_row_needs_no_compile_of_its_own():
    assert argument_kinds((np.ones((1, 3)),)) == argument_kinds((np.ones((2, 3)),))
    assert argument_kinds((np.ones((3, 2)).T,)) != argument_kinds((np.ones((2, 3)),))


def test_a_kernel_that_allocates_is_refused(start):
    assert "needs Numba's runtime" in output(start("StandaloneKernel('example.kernels', 'allocating')(3)"))
