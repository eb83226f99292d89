"""Linear algebra on tiles: 16 small problems at once, every scalar step one vector instruction."""

import itertools
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gsplit_enhance.simd.compile import HAS_WIDE_REGISTERS, subroutine
from gsplit_enhance.simd.lanes import FLOATS, FUSE, Vector, log, splat, sqrt
from gsplit_enhance.simd.tiles import Tile, TileType, column, height, width

_ACCUMULATORS, _BLOCK_WIDTH = (20, 4) if HAS_WIDE_REGISTERS else (6, 2)


def _even_ranges(size: int, longest: int) -> list[range]:
    count = -(-size // longest)
    return [range(size * part // count, size * (part + 1) // count) for part in range(count)]


def _blocks(out: TileType) -> Iterator[list[tuple[int, int]]]:
    """The entries of `out`, in rectangles whose sums fit in registers."""
    rows, columns = out.shape
    bands = _even_ranges(rows, _ACCUMULATORS // min(columns, _BLOCK_WIDTH))
    for band, stripe in itertools.product(bands, _even_ranges(columns, _BLOCK_WIDTH)):
        if entries := [(i, j) for i in band for j in stripe if out.triangle * (i - j) >= 0]:
            yield entries


def _product(out: TileType, a: TileType, b: TileType, accumulate: bool, instruction: str) -> Any:
    """One loop over the inner dimension per block, which keeps the block's sums in registers."""
    if out.shape != (a.shape[0], b.shape[1]) or a.shape[1] != b.shape[0]:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        index = cgutils.intp_t
        for entries in _blocks(out):
            rows, columns = (sorted(set(axis)) for axis in zip(*entries, strict=True))
            sums = {}
            for i, j in entries:
                start = (
                    out.read(context, builder, values[0], (index(i), index(j)))
                    if accumulate
                    else FLOATS(None)
                )
                sums[i, j] = cgutils.alloca_once_value(builder, start)
            first = rows[0] if a.triangle < 0 else 0
            end = rows[-1] + 1 if a.triangle > 0 else a.shape[1]
            with cgutils.for_range(builder, index(end), start=index(first)) as loop:
                right = {j: b.read(context, builder, values[2], (loop.index, index(j))) for j in columns}
                for i, in_row in itertools.groupby(entries, key=lambda entry: entry[0]):
                    left = a.read(context, builder, values[1], (index(i), loop.index))
                    for _, j in in_row:
                        term = builder.fmul(left, right[j], flags=FUSE)
                        total = getattr(builder, instruction)(builder.load(sums[i, j]), term, flags=FUSE)
                        builder.store(total, sums[i, j])
            for (i, j), total in sums.items():
                builder.store(
                    builder.load(total), out.address(builder, values[0], (index(i), index(j))), align=4
                )

    return types.void(out, a, b), generate


@intrinsic
def multiply(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out = a b. A triangular `a` must hold zeros in its other half; `out` overlaps neither."""
    return _product(out, a, b, False, "fadd")


@intrinsic
def multiply_add(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out += a b."""
    return _product(out, a, b, True, "fadd")


@intrinsic
def multiply_subtract(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out −= a b."""
    return _product(out, a, b, True, "fsub")


@subroutine
def fill(out: Tile, value: float) -> None:
    for i in range(height(out)):
        for j in range(width(out)):
            out[i, j] = value


@subroutine
def copy(out: Tile, source: Tile) -> None:
    for i in range(height(out)):
        for j in range(width(out)):
            out[i, j] = source[i, j]


@subroutine
def mirror(square: Tile) -> None:
    """Copy the lower triangle onto the upper."""
    for i in range(height(square)):
        for j in range(i):
            square[j, i] = square[i, j]


@subroutine
def invert_cholesky(square: Tile) -> Vector:
    """Replace S, given by its lower triangle, with L⁻¹, where S = L Lᵀ. Returns ½ log det S."""
    size = height(square)
    reciprocals = column(size)
    half_log_determinant, pivots = splat(0.0), splat(1.0)
    for j in range(size):
        for i in range(j, size):
            entry = square[i, j]
            for k in range(j):
                entry -= square[i, k] * square[j, k]
            if i == j:
                reciprocals[j] = 1.0 / sqrt(entry)
            square[i, j] = entry * reciprocals[j]
        pivots *= square[j, j]
        if j % 8 == 7 or j == size - 1:  # One logarithm serves eight pivots without overflow.
            half_log_determinant += log(pivots)
            pivots = splat(1.0)
    for i in range(size):
        for j in range(i):
            entry = splat(0.0)
            for k in range(j, i):
                entry -= square[i, k] * square[k, j]
            square[i, j] = entry * reciprocals[i]
            square[j, i] = 0.0
        square[i, i] = reciprocals[i]
    return half_log_determinant
