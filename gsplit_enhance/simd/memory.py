"""Arrays laid out for the vector kernels. Does not import Numba."""

import ctypes
import math
from collections.abc import Callable

import numpy as np

from gsplit_enhance.simd import LANES


def _on_cache_line(allocate: Callable[..., np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    memory = allocate(size + LANES, np.float32)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) // 4 % LANES
    return memory[start : start + size].reshape(shape)


def aligned_empty(*shape: int) -> np.ndarray:
    """An uninitialised float32 array that starts on a cache line, so that no vector straddles two."""
    return _on_cache_line(np.empty, shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    return _on_cache_line(np.zeros, shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """A C-contiguous float32 copy that starts on a cache line."""
    copy = aligned_empty(*array.shape)
    copy[...] = array
    return copy


def padded(array: np.ndarray) -> np.ndarray:
    """An aligned copy whose last axis is filled with zeros to a whole number of vectors."""
    *rows, columns = array.shape
    copy = aligned_zeros(*rows, columns + -columns % LANES)
    copy[..., :columns] = array
    return copy
