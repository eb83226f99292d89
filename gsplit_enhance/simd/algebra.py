"""Linear algebra on tiles: one small problem in each lane, every scalar step one vector instruction."""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gsplit_enhance.simd.blocks import Block, View, call_apart, keep_rolled
from gsplit_enhance.simd.compile import subroutine
from gsplit_enhance.simd.lanes import FUSE, Vector, call_llvm, log, splat
from gsplit_enhance.simd.target import target
from gsplit_enhance.simd.tiles import Tile, TileType, height, lanes_of, width

_TALLEST_BLOCK = 4
_USES_TO_UNROLL, _LONGEST_UNROLLED = 8, 16
"""Only a small product's commonest block is unrolled: more overflows the cache of decoded instructions."""


def _spare_registers(kind: TileType) -> int:
    """How many sums fit in registers, beside one factor."""
    return 24 if target().has_wide_registers else 15 * 8 // kind.entry.lanes


def _even_ranges(start: int, stop: int, longest: int) -> list[range]:
    size, count = stop - start, -(-(stop - start) // longest)
    return [range(start + size * part // count, start + size * (part + 1) // count) for part in range(count)]


def _rectangles(rows: range, columns: range, registers: int) -> Iterator[tuple[range, range]]:
    """Few pieces, each with registers for its sums and for its shorter side's factors."""
    if not rows or not columns:
        return
    width = registers // (_TALLEST_BLOCK + 1)
    if len(columns) < min(max(width, 3), len(rows)):
        tallest = registers // len(columns) - 1
        yield from ((band, columns) for band in _even_ranges(rows.start, rows.stop, tallest))
    elif len(rows) < _TALLEST_BLOCK:
        widest = registers // len(rows) - 1
        yield from ((rows, stripe) for stripe in _even_ranges(columns.start, columns.stop, widest))
    else:
        bands, stripes = len(rows) // _TALLEST_BLOCK, len(columns) // width
        for band, stripe in itertools.product(range(bands), range(stripes)):
            yield rows[band * _TALLEST_BLOCK :][:_TALLEST_BLOCK], columns[stripe * width :][:width]
        yield from _rectangles(rows[: bands * _TALLEST_BLOCK], columns[stripes * width :], registers)
        yield from _rectangles(rows[bands * _TALLEST_BLOCK :], columns, registers)


def _pieces(out: TileType) -> Iterator[tuple[range, range]]:
    """Rectangles that cover `out` or its lower triangle."""
    rows, columns, registers = range(out.shape[0]), range(out.shape[1]), _spare_registers(out)
    if not out.triangle:
        yield from _rectangles(rows, columns, registers)
        return
    for top in rows[::_TALLEST_BLOCK]:
        band = rows[top:][:_TALLEST_BLOCK]
        if len(band) < _TALLEST_BLOCK:
            yield from _rectangles(band, columns, registers)
        else:
            yield from ((band, stripe) for stripe in _even_ranges(0, top, registers // (_TALLEST_BLOCK + 1)))
            yield band, band


def _views(builder: Any, signature: Any, values: Any) -> list[View]:
    return [View(builder, *tile) for tile in zip(signature.args, values, strict=True)]


def _product(kinds: tuple[TileType, ...], accumulates: bool, instruction: str) -> Any:
    (rows, columns), (a_rows, inner) = kinds[0].shape, kinds[-2].shape
    if rows != a_rows or kinds[-1].shape != (inner, columns) or kinds[-3].shape != (rows, columns):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        views = _views(builder, signature, values)
        out, (base, a, b) = views[0], views[-3:]
        pieces = list(_pieces(out.kind))
        uses = Counter((len(band), len(stripe)) for band, stripe in pieces)
        for band, stripe in pieces:
            top, left = band.start, stripe.start
            entries = [(i - top, j - left) for i in band for j in stripe if j <= i or not out.kind.triangle]
            if len(stripe) > len(band):  # The shorter side's factors wait in registers.
                entries.sort(key=lambda entry: entry[::-1])
            is_unrolled = uses[len(band), len(stripe)] >= _USES_TO_UNROLL and inner <= _LONGEST_UNROLLED
            block = Block(tuple(entries), accumulates, instruction, is_unrolled)
            corners = out.at(top, left), base.at(top, left), a.at(top, 0), b.at(0, left)
            call_apart(f"{block} {inner}", partial(block.store, inner), *corners)

    return types.void(*kinds), generate


@intrinsic
def multiply(_: Any, out: Any, a: Any, b: Any) -> Any:
    """out = a b, where `out` overlaps neither."""
    return _product((out, a, b), False, "fadd")


@intrinsic
def multiply_add(_: Any, out: Any, base: Any, a: Any, b: Any) -> Any:
    """out = base + a b, where `out` may be `base`."""
    return _product((out, base, a, b), True, "fadd")


@intrinsic
def multiply_subtract(_: Any, out: Any, base: Any, a: Any, b: Any) -> Any:
    """out = base − a b, likewise."""
    return _product((out, base, a, b), True, "fsub")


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


def _factor(square: View) -> None:
    """By columns, Lᵢⱼ = (Sᵢⱼ − Σₖ LᵢₖLⱼₖ) / Lⱼⱼ. Each finds the next pivot, which so awaits no root."""
    builder, size, pivot = square.builder, square.kind.shape[0], square.read(0, 0)
    for j in range(size):
        inverse = builder.fdiv(pivot.type(1.0), pivot)
        scale = builder.fmul(call_llvm(builder, "sqrt", pivot), inverse)
        square.write(j, j, scale)
        for rows in _even_ranges(j + 1, size, _spare_registers(square.kind) - 2):
            top = rows.start
            entries = (*((i, 0) for i in range(len(rows))), *[(0, 1)] * (top == j + 1))
            corners = square.at(top, j), square.at(top, 0), square.transposed().at(0, j)
            sums = Block(entries, True, "fsub").sums(*corners, j)
            if top == j + 1:
                taken = builder.fmul(builder.fmul(sums[0], sums[0]), inverse, flags=FUSE)
                pivot = builder.fsub(sums.pop(), taken, flags=FUSE)
            for i, total in zip(rows, sums, strict=True):
                square.write(i, j, builder.fmul(total, scale))


@intrinsic
def cholesky(_: Any, square: Any) -> Any:
    """Overwrite the lower triangle of S = L Lᵀ with L, but with 1 / Lⱼⱼ on the diagonal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        call_apart(f"cholesky {square.shape}", _factor, *_views(builder, signature, values))

    return types.void(square), generate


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
        emit = _solve_column if columns == 1 else _solve_rows
        call_apart(f"solve {factor.triangle} {right.shape}", emit, *_views(builder, signature, values))
        return values[1]

    return right(factor, right), generate
