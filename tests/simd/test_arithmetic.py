"""The vector functions against NumPy's, and the blocks of a product for registers that this CPU may lack."""

import itertools

import numba
import numpy as np
import pytest

from gsplit_enhance.simd import LANES, algebra, lanes
from gsplit_enhance.simd.tiles import TileType


def applied(function, values):
    @numba.njit
    def apply(values):
        for at in range(0, len(values), LANES):
            lanes.store(values, at, function(lanes.load(values, at)))
        return values

    return apply(values.copy())


def test_exp_keeps_its_stated_precision():
    values = np.linspace(-87, 87, 1024 * LANES, dtype=np.float32)
    errors = np.abs(applied(lanes.exp, values) / np.exp(values.astype(float)) - 1)
    assert (errors < 2e-7 * (1 + np.abs(values))).all()


def test_log1p_keeps_its_stated_precision():
    values = np.linspace(0, 1, 1024 * LANES, dtype=np.float32)
    np.testing.assert_allclose(applied(lanes.log1p, values), np.log1p(values.astype(float)), 0, atol=4e-7)


@pytest.mark.parametrize("registers", [7, 15, 24])
def test_blocks_write_each_entry_once(registers, monkeypatch):
    monkeypatch.setattr(algebra, "_spare_registers", lambda _: registers)
    sizes = range(1, 42)
    for *shape, triangle in [*itertools.product(sizes, sizes, [0]), *((size, size, 1) for size in sizes)]:
        writes = np.zeros(shape, int)
        for rows, columns in algebra._pieces(TileType(lanes.vector, tuple(shape), triangle=triangle)):
            writes[np.ix_(rows, columns)] += 1
        assert (writes[np.tril_indices(shape[0])] == 1).all() if triangle else (writes == 1).all()
