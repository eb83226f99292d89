"""Linear algebra on tiles: 16 small problems at once, every scalar step one vector instruction."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import HAS_WIDE_REGISTERS, subroutine
from gsplit_enhance.simd.lanes import FLOATS, FUSE, Vector, call_llvm, log, splat
from gsplit_enhance.simd.tiles import Tile, TileType, height, width

_Entry = tuple[int, int]
_ACCUMULATORS, _BLOCK_WIDTH = (20, 4) if HAS_WIDE_REGISTERS else (6, 2)


def _even_ranges(size: int, longest: int) -> list[range]:
    count = -(-size // longest)
    return [range(size * part // count, size * (part + 1) // count) for part in range(count)]


def _blocks(out: TileType) -> Iterator[list[_Entry]]:
    """The entries of `out`, in rectangles whose sums fit in registers."""
    rows, columns = out.shape
    bands = _even_ranges(rows, _ACCUMULATORS // min(columns, _BLOCK_WIDTH))
    for band, stripe in itertools.product(bands, _even_ranges(columns, _BLOCK_WIDTH)):
        if entries := [(i, j) for i in band for j in stripe if out.triangle * (i - j) >= 0]:
            yield entries


class _Emitter:
    """Emits code for entries of a tile whose indices are known at compile time."""

    def __init__(self, context: Any, builder: Any, kind: TileType, pointer: Any) -> None:
        self.context, self.builder, self.kind, self.pointer = context, builder, kind, pointer

    def _indices(self, entry: tuple[Any, Any]) -> list[Any]:
        return [cgutils.intp_t(index) if isinstance(index, int) else index for index in entry]

    def __getitem__(self, entry: tuple[Any, Any]) -> Any:
        return self.kind.read(self.context, self.builder, self.pointer, self._indices(entry))

    def __setitem__(self, entry: tuple[Any, Any], value: Any) -> None:
        self.builder.store(
            value, self.kind.address(self.builder, self.pointer, self._indices(entry)), align=4
        )


def _keep_rolled(module: Any, back_edge: Any) -> None:
    """Unrolled, the filter's loops overflow the CPU's cache of decoded instructions."""
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
    back_edge.set_metadata("llvm.loop", loop)


def _accumulate(
    starts: dict[_Entry, Any], instruction: str, a: _Emitter, b: _Emitter, inner: range
) -> dict[_Entry, Any]:
    """starts[i, j] ± Σₖ a[i, k] b[k, j], as one loop over k that keeps all the sums in registers."""
    if not inner:
        return starts
    builder, index = a.builder, cgutils.intp_t
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    k, so_far = builder.phi(index), {entry: builder.phi(FLOATS) for entry in starts}
    left, right = functools.cache(lambda i: a[i, k]), functools.cache(lambda j: b[k, j])
    sums = {}
    for (i, j), total in so_far.items():
        sums[i, j] = getattr(builder, instruction)(
            total, builder.fmul(left(i), right(j), flags=FUSE), flags=FUSE
        )
        total.add_incoming(starts[i, j], before)
        total.add_incoming(sums[i, j], body)
    following = builder.add(k, index(1))
    k.add_incoming(index(inner.start), before)
    k.add_incoming(following, body)
    _keep_rolled(
        builder.module, builder.cbranch(builder.icmp_signed("<", following, index(inner.stop)), body, after)
    )
    builder.position_at_end(after)
    return sums


def _product(kinds: tuple[TileType, TileType, TileType], accumulate: bool, instruction: str) -> Any:
    (rows, columns), (a_rows, inner), triangle = kinds[0].shape, kinds[1].shape, kinds[1].triangle
    if rows != a_rows or kinds[2].shape != (inner, columns):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, a, b = (_Emitter(context, builder, *tile) for tile in zip(kinds, values, strict=True))
        for entries in _blocks(out.kind):
            starts = {entry: out[entry] if accumulate else FLOATS(None) for entry in entries}
            non_zero = range(
                entries[0][0] if triangle < 0 else 0, entries[-1][0] + 1 if triangle > 0 else inner
            )
            for entry, total in _accumulate(starts, instruction, a, b, non_zero).items():
                out[entry] = total

    return types.void(*kinds), generate


@intrinsic
def multiply(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out = a b. A triangular `a` must hold zeros in its other half; `out` overlaps neither."""
    return _product((out, a, b), False, "fadd")


@intrinsic
def multiply_add(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out += a b."""
    return _product((out, a, b), True, "fadd")


@intrinsic
def multiply_subtract(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out −= a b."""
    return _product((out, a, b), True, "fsub")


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


@intrinsic
def _invert_cholesky(_: Any, square: Any) -> Any:
    """By columns, Lᵢⱼ = (Sᵢⱼ − Σₖ LᵢₖLⱼₖ) / Lⱼⱼ; then by rows, Xᵢⱼ = −Σₖ LᵢₖXₖⱼ / Lᵢᵢ for X = L⁻¹."""
    size = square.shape[0]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile = _Emitter(context, builder, square, values[0])
        flipped = _Emitter(context, builder, TileType(square.shape, square.strides[::-1]), values[0])
        for j in range(size):
            for rows in _even_ranges(size - j, _ACCUMULATORS):
                starts = {(j + i, j): tile[j + i, j] for i in rows}
                for (i, _), entry in _accumulate(starts, "fsub", tile, flipped, range(j)).items():
                    if i == j:  # The diagonal holds 1 / Lⱼⱼ, which is Xⱼⱼ already.
                        tile[j, j] = builder.fdiv(FLOATS([1.0] * LANES), call_llvm(builder, "sqrt", entry))
                    else:
                        tile[i, j], tile[j, i] = builder.fmul(entry, tile[j, j]), FLOATS(None)
        for i in range(1, size):
            for columns in _even_ranges(i, _ACCUMULATORS):
                starts = {(i, j): FLOATS(None) for j in columns}
                for position, entry in _accumulate(starts, "fsub", tile, tile, range(columns[0], i)).items():
                    tile[position] = builder.fmul(entry, tile[i, i])

    return types.void(square), generate


@subroutine
def invert_cholesky(square: Tile) -> Vector:
    """Replace S, given by its lower triangle, with L⁻¹, where S = L Lᵀ. Returns ½ log det S."""
    _invert_cholesky(square)
    half_log_determinant, pivots = splat(0.0), splat(1.0)
    for j in range(height(square)):
        pivots *= square[j, j]
        if j % 8 == 7 or j == height(square) - 1:  # One logarithm serves eight pivots without overflow.
            half_log_determinant -= log(pivots)
            pivots = splat(1.0)
    return half_log_determinant
