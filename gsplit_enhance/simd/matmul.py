"""A register-blocked float32 matrix product.

Unlike BLAS, a row of the result does not depend on how many other rows are computed with it, so
results are the same for any chunking of the frames.
"""

import numpy as np

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel, subroutine
from gsplit_enhance.simd.lanes import load, splat, store
from gsplit_enhance.simd.target import target
from gsplit_enhance.simd.tiles import column, matrix

_ROWS = 6
_VECTORS = 4 if target().has_wide_registers else 1


@inline
def _add_block(out: np.ndarray, a: np.ndarray, b: np.ndarray, top: int, left: int, vectors: int) -> None:
    sums, b_row = matrix(_ROWS, vectors), column(vectors)
    last, stride = np.uint64(a.shape[0] - 1), b.shape[1]
    for i in range(_ROWS):
        for j in range(vectors):
            sums[i, j] = splat(0.0)
    for k in range(a.shape[1]):
        for j in range(vectors):
            b_row[j] = load(b, k * stride + left + j * LANES)
        for i in range(_ROWS):
            factor = splat(a[min(np.uint64(top + i), last), np.uint64(k)])
            for j in range(vectors):
                sums[i, j] += factor * b_row[j]
    for i in range(_ROWS):
        if top + i < a.shape[0]:
            for j in range(vectors):
                offset = (top + i) * stride + left + j * LANES
                store(out, offset, load(out, offset) + sums[i, j])


@subroutine
def add_product_to(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """out += a @ b inside a kernel. `out` and `b` are C-contiguous and a multiple of 16 wide."""
    wide = b.shape[1] - b.shape[1] % (_VECTORS * LANES)
    for left in range(0, wide, _VECTORS * LANES):
        for top in range(0, a.shape[0], _ROWS):
            _add_block(out, a, b, top, left, _VECTORS)
    for left in range(wide, b.shape[1], LANES):
        for top in range(0, a.shape[0], _ROWS):
            _add_block(out, a, b, top, left, 1)


@kernel()
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """`add_product_to` for `products`, which checks the shapes."""
    add_product_to(out, a, b)
