"""Arrays laid out for the vector kernels. Does not import Numba."""

import math

import numpy as np

from gsplit_enhance.simd import LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """A C-contiguous float32 copy that starts on a cache line."""
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy
