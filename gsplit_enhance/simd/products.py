"""The matrix product of `matmul` for Python callers, on float32 arrays. Does not import Numba."""

import numpy as np

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned_zeros
from gsplit_enhance.simd.standalone import StandaloneKernel

_add_product = StandaloneKernel("gsplit_enhance.simd.matmul", "add_product")


def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """out += a @ b, where `out` and `b` are C-contiguous and a multiple of 16 wide."""
    if out.shape != (a.shape[0], b.shape[1]) or a.shape[1] != b.shape[0] or b.shape[1] % LANES:
        raise ValueError(f"cannot add the product of {a.shape} and {b.shape} to {out.shape}")
    _add_product(out, a, b)


def column_means(rows: np.ndarray) -> np.ndarray:
    """`rows.mean(axis=0)`, several times faster on an utterance's few columns."""
    return np.einsum("td->d", rows) / len(rows)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = aligned_zeros(len(a), b.shape[1])
    add_product(out, a, b)
    return out
