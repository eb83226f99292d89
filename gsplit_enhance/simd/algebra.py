"""Linear algebra on tiles: one small problem in each lane, every scalar step one vector instruction."""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gsplit_enhance.simd.blocks import Block, View, keep_rolled
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.lanes import FUSE, Vector, call_llvm, log, splat
from gsplit_enhance.simd.target import target
from gsplit_enhance.simd.tiles import Tile, TileType, height, lanes_of, width

_TALLEST_BLOCK = 4


def _spare_registers(kind: TileType) -> int:
    """How many sums fit in registers, beside one factor."""
    return 24 if target().has_wide_registers else 15 * 8 // kind.entry.lanes


def _even_ranges(start: int, stop: int, longest: int) -> list[range]:
    size, count = stop - start, -(-(stop - start) // longest)
    return [range(start + size * part // count, start + size * (part + 1) // count) for part in range(count)]


def _rectangles(out: TileType) -> Iterator[tuple[range, range]]:
    """Cover `out`, or its lower triangle, in pieces whose sums and one side's factors fit in registers."""
    (rows, columns), registers = out.shape, _spare_registers(out)
    if columns <= 2:
        yield from (
            (band, range(columns)) for band in _even_ranges(0, rows, (registers - columns) // columns)
        )
        return
    for band in _even_ranges(0, rows, _TALLEST_BLOCK):
        widest = max(registers // (len(band) + 1), (registers - len(band)) // len(band))
        for stripe in _even_ranges(0, band.start if out.triangle else columns, widest):
            yield band, stripe
        if out.triangle:
            yield band, band


def _views(builder: Any, signature: Any, values: Any) -> list[View]:
    return [View(builder, *tile) for tile in zip(signature.args, values, strict=True)]


def _product(kinds: tuple[TileType, TileType, TileType], accumulates: bool, instruction: str) -> Any:
    (rows, columns), (a_rows, inner) = kinds[0].shape, kinds[1].shape
    if rows != a_rows or kinds[2].shape != (inner, columns):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, a, b = _views(builder, signature, values)
        for band, stripe in _rectangles(out.kind):
            top, left = band.start, stripe.start
            entries = [(i - top, j - left) for i in band for j in stripe if j <= i or not out.kind.triangle]
            if len(stripe) > len(band):  # The shorter side's factors wait in registers.
                entries.sort(key=lambda entry: entry[::-1])
            block = Block(tuple(entries), accumulates, instruction)
            store = block.store if min(rows, columns) <= 2 else block.store_by_call
            store(out.at(top, left), a.at(top, 0), b.at(0, left), inner)

    return types.void(*kinds), generate


@intrinsic
def multiply(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out = a b, where `out` overlaps neither."""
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
def cholesky(_: Any, square: Any) -> Any:
    """Factor S = L Lᵀ, given by its lower triangle, in place. Returns L, whose diagonal holds 1 / Lⱼⱼ.

    By columns, Lᵢⱼ = (Sᵢⱼ − Σₖ LᵢₖLⱼₖ) / Lⱼⱼ.
    """
    size = square.shape[0]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (tile,) = _views(builder, signature, values)
        for j in range(size):
            for rows in _even_ranges(j, size, _spare_registers(square) - 1):
                block = Block(tuple((i, 0) for i in range(len(rows))), True, "fsub")
                sums = block.sums(
                    tile.at(rows.start, j), tile.at(rows.start, 0), tile.transposed().at(0, j), j
                )
                if rows.start == j:  # The root and the division need not wait for each other.
                    scale = builder.fmul(
                        call_llvm(builder, "sqrt", sums[0]), builder.fdiv(sums[0].type(1.0), sums[0])
                    )
                for i, total in zip(rows, sums, strict=True):
                    tile.write(i, j, scale if i == j else builder.fmul(total, scale))
        return values[0]

    return TileType(square.entry, square.shape, square.strides, triangle=1)(square), generate


@subroutine
def half_log_determinant(factor: Tile) -> Vector:
    """½ log det S, from its `cholesky`."""
    total, pivots = splat(0.0, lanes_of(factor)), splat(1.0, lanes_of(factor))
    for j in range(height(factor)):
        pivots *= factor[j, j]
        if j % 8 == 7 or j == height(factor) - 1:  # One logarithm serves eight pivots without overflow.
            total -= log(pivots)
            pivots = splat(1.0, lanes_of(factor))
    return total


def _solve_column(factor: View, column: View) -> None:
    """With no loop, since each entry waits for the last and the CPU must see far ahead."""
    builder, order = factor.builder, range(column.kind.shape[0])[:: factor.kind.triangle]
    remaining = {i: column.read(i, 0) for i in order}
    for k in order:
        solved = builder.fmul(remaining.pop(k), factor.read(k, k))
        column.write(k, 0, solved)
        for i, rest in remaining.items():
            remaining[i] = builder.fsub(rest, builder.fmul(factor.read(i, k), solved, flags=FUSE), flags=FUSE)


def _solve_rows(factor: View, right: View) -> None:
    """Xᵢⱼ = (Bᵢⱼ − Σₖ LᵢₖXₖⱼ) / Lᵢᵢ."""
    builder, (rows, columns) = factor.builder, right.kind.shape

    def finish_row(part: View, i: Any, sums: list[Any]) -> None:
        scale = factor.read(i, i)
        for j, total in enumerate(sums):
            part.write(i, j, builder.fmul(total, scale))

    for stripe in _even_ranges(0, columns, _spare_registers(right.kind) - 1):
        part, block = (
            right.at(0, stripe.start),
            Block(tuple((0, j) for j in range(len(stripe))), True, "fsub"),
        )
        finish_row(part, 0, block.sums(part, factor, part, 0))
        with cgutils.for_range(builder, cgutils.intp_t(rows), start=cgutils.intp_t(1)) as loop:
            i = loop.index
            finish_row(part, i, block.sums(part.at(i, 0), factor.at(i, 0), part, i))
            last = builder.block
        keep_rolled(builder.module, last.terminator)


@intrinsic
def solve(_: Any, factor: Any, right: Any) -> Any:
    """Overwrite B with L⁻¹B and return it. L is from `cholesky`; for one column, it may be `transposed`."""
    rows, columns = right.shape
    if factor.shape != (rows, rows) or factor.triangle not in ((1, -1) if columns == 1 else (1,)):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (_solve_column if columns == 1 else _solve_rows)(*_views(builder, signature, values))
        return values[1]

    return right(factor, right), generate
