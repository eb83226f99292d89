"""Tiles: small arrays of vectors whose shape is fixed at compile time.

A D×D tile is 16 matrices side by side, and `tile[i, j]` is a vector. Shapes must be literal
integers, that is, constants or a kernel's `constants`. A tile is a bare pointer: it owns no memory
and checks no bounds.
"""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gsplit_enhance.simd.lanes import FLOATS, as_vector, is_float_buffer, vector

Tile = Any
"""Annotation for a tile inside a kernel."""


class TileType(types.Type):
    """`triangle` is 1 for a lower and -1 for an upper triangular view; a `shared` tile stores scalars."""

    def __init__(
        self, shape: tuple[int, ...], strides: tuple[int, ...] = (), triangle: int = 0, shared: bool = False
    ) -> None:
        self.shape, self.triangle, self.shared = shape, triangle, shared
        self.strides = strides or tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        super().__init__(name=f"Tile({shape}, {self.strides}, {triangle}, {shared})")

    def address(self, builder: Any, pointer: Any, indices: Any) -> Any:
        for index, stride in zip(indices, self.strides, strict=True):
            pointer = builder.gep(pointer, [builder.mul(index, index.type(stride))], inbounds=True)
        return pointer

    def read(self, context: Any, builder: Any, pointer: Any, indices: Any) -> Any:
        value = builder.load(self.address(builder, pointer, indices), align=4)
        return as_vector(context, builder, value, types.float32 if self.shared else vector)


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, (FLOATS.element if numba_type.shared else FLOATS).as_pointer())


def _tile_type(sizes: Any) -> TileType | None:
    if all(isinstance(size, types.IntegerLiteral) for size in sizes):
        return TileType(tuple(size.literal_value for size in sizes))
    return None


def _on_stack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    with builder.goto_entry_block():
        memory = builder.alloca(ir.ArrayType(FLOATS, max(1, math.prod(signature.return_type.shape))))
    return builder.bitcast(memory, FLOATS.as_pointer())


@intrinsic(prefer_literal=True)
def column(_: Any, size: Any) -> Any:
    """An uninitialised one-dimensional tile on the stack, valid until the calling function returns."""
    kind = _tile_type([size])
    return kind and (kind(size), _on_stack)


@intrinsic(prefer_literal=True)
def matrix(_: Any, rows: Any, columns: Any) -> Any:
    """An uninitialised two-dimensional tile on the stack, valid until the calling function returns."""
    kind = _tile_type([rows, columns])
    return kind and (kind(rows, columns), _on_stack)


def _in_array(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    offset = builder.mul(index, index.type(math.prod(signature.return_type.shape)))
    return builder.gep(builder.bitcast(data, FLOATS.as_pointer()), [offset])


@intrinsic(prefer_literal=True)
def column_at(_: Any, array: Any, index: Any, size: Any) -> Any:
    """A view of `array.reshape(-1, size, 16)[index]`. The caller keeps the array alive."""
    kind = _tile_type([size]) if is_float_buffer(array) else None
    return kind and (kind(array, index, size), _in_array)


@intrinsic(prefer_literal=True)
def matrix_at(_: Any, array: Any, index: Any, rows: Any, columns: Any) -> Any:
    """A view of `array.reshape(-1, rows, columns, 16)[index]`. The caller keeps the array alive."""
    kind = _tile_type([rows, columns]) if is_float_buffer(array) else None
    return kind and (kind(array, index, rows, columns), _in_array)


@intrinsic(prefer_literal=True)
def shared(_: Any, array: Any, rows: Any, columns: Any) -> Any:
    """A read-only view of an ordinary rows × columns array as the same matrix in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    kind = _tile_type([rows, columns]) if is_float_buffer(array) else None
    return kind and (TileType(kind.shape, shared=True)(array, rows, columns), generate)


def _same_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


@intrinsic
def transposed(_: Any, tile: Any) -> Any:
    """A view with the axes reversed."""
    return TileType(tile.shape[::-1], tile.strides[::-1], -tile.triangle, tile.shared)(tile), _same_pointer


@intrinsic
def lower(_: Any, tile: Any) -> Any:
    """A view that tells products to use, or to fill, the lower triangle only."""
    return TileType(tile.shape, tile.strides, triangle=1)(tile), _same_pointer


def _alternate_rows(tile: TileType, first: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return tile.address(builder, values[0], [cgutils.intp_t(first), cgutils.intp_t(0)])

    shape, strides = ((tile.shape[0] + 1 - first) // 2, tile.shape[1]), (2 * tile.strides[0], tile.strides[1])
    return TileType(shape, strides, shared=tile.shared)(tile), generate


@intrinsic
def even_rows(_: Any, tile: Any) -> Any:
    """A view of `tile[0::2]`."""
    return _alternate_rows(tile, 0)


@intrinsic
def odd_rows(_: Any, tile: Any) -> Any:
    """A view of `tile[1::2]`."""
    return _alternate_rows(tile, 1)


def _indices(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    index = signature.args[1]
    if isinstance(index, types.BaseTuple):
        pairs = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        return [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    return [context.cast(builder, values[1], index, types.intp)]


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda tile, index: vector if isinstance(tile, TileType) else None


@lower_builtin(operator.getitem, TileType, types.Any)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return signature.args[0].read(context, builder, values[0], _indices(context, builder, signature, values))


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    return lambda tile, index, value: types.void if isinstance(tile, TileType) and not tile.shared else None


@lower_builtin(operator.setitem, TileType, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> None:
    value = as_vector(context, builder, values[2], signature.args[2])
    address = signature.args[0].address(builder, values[0], _indices(context, builder, signature, values))
    builder.store(value, address, align=4)


def _extent(tile: Any, axis: int) -> Any:
    size = tile.shape[axis]
    return types.literal(size)(tile), lambda context, *_: context.get_constant(types.intp, size)


@intrinsic
def height(_: Any, tile: Any) -> Any:
    """The first extent, as a literal that can shape further tiles."""
    return _extent(tile, 0)


@intrinsic
def width(_: Any, tile: Any) -> Any:
    """The last extent, as a literal that can shape further tiles."""
    return _extent(tile, -1)
