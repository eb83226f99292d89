"""Tiles: small arrays of vectors whose shape is fixed at compile time.

A D×D tile is one matrix in each lane, and `tile[i, j]` is a vector. Shapes must be literal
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

from gsplit_enhance.simd.lanes import VectorType, as_vector, is_float_buffer, vector_type

Tile = Any
"""Annotation for a tile inside a kernel."""


class TileType(types.Type):
    """`entry` is a vector type, or float32 if shared. `triangle` is 1 for a lower view, -1 for an upper."""

    def __init__(
        self, entry: Any, shape: tuple[int, ...], strides: tuple[int, ...] = (), triangle: int = 0
    ) -> None:
        self.entry, self.shape, self.triangle = entry, shape, triangle
        self.strides = strides or tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        super().__init__(name=f"Tile({entry}, {shape}, {self.strides}, {triangle})")

    def address(self, builder: Any, pointer: Any, indices: Any) -> Any:
        for index, stride in zip(indices, self.strides, strict=True):
            index = cgutils.intp_t(index) if isinstance(index, int) else index
            pointer = builder.gep(pointer, [builder.mul(index, index.type(stride))], inbounds=True)
        return pointer


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, manager[numba_type.entry].get_value_type().as_pointer())


def _tile_type(entry: Any, *sizes: Any) -> TileType | None:
    if entry and all(isinstance(size, types.IntegerLiteral) for size in sizes):
        return TileType(entry, tuple(size.literal_value for size in sizes))
    return None


def _on_stack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.return_type
    with builder.goto_entry_block():
        memory = builder.alloca(ir.ArrayType(kind.entry.floats, max(1, math.prod(kind.shape))))
    return builder.bitcast(memory, kind.entry.floats.as_pointer())


@intrinsic(prefer_literal=True)
def column(_: Any, size: Any, lanes: Any = None) -> Any:
    """An uninitialised one-dimensional tile on the stack, valid until the calling function returns."""
    kind = _tile_type(vector_type(lanes), size)
    return kind and (kind(size, lanes or types.none), _on_stack)


@intrinsic(prefer_literal=True)
def matrix(_: Any, rows: Any, columns: Any, lanes: Any = None) -> Any:
    """An uninitialised two-dimensional tile on the stack, valid until the calling function returns."""
    kind = _tile_type(vector_type(lanes), rows, columns)
    return kind and (kind(rows, columns, lanes or types.none), _on_stack)


def _in_array(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, data = (
        signature.return_type,
        context.make_array(signature.args[0])(context, builder, values[0]).data,
    )
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    offset = builder.mul(index, index.type(math.prod(kind.shape)))
    return builder.gep(builder.bitcast(data, kind.entry.floats.as_pointer()), [offset])


@intrinsic(prefer_literal=True)
def column_at(_: Any, array: Any, index: Any, size: Any, lanes: Any = None) -> Any:
    """A view of `array.reshape(-1, size, lanes)[index]`. The caller keeps the array alive."""
    kind = _tile_type(vector_type(lanes), size) if is_float_buffer(array) else None
    return kind and (kind(array, index, size, lanes or types.none), _in_array)


@intrinsic(prefer_literal=True)
def matrix_at(_: Any, array: Any, index: Any, rows: Any, columns: Any, lanes: Any = None) -> Any:
    """A view of `array.reshape(-1, rows, columns, lanes)[index]`. The caller keeps the array alive."""
    kind = _tile_type(vector_type(lanes), rows, columns) if is_float_buffer(array) else None
    return kind and (kind(array, index, rows, columns, lanes or types.none), _in_array)


@intrinsic(prefer_literal=True)
def shared(_: Any, array: Any, rows: Any, columns: Any) -> Any:
    """A read-only view of an ordinary rows × columns array as the same matrix in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    kind = _tile_type(types.float32, rows, columns) if is_float_buffer(array) else None
    return kind and (kind(array, rows, columns), generate)


def _same_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return values[0]


@intrinsic
def transposed(_: Any, tile: Any) -> Any:
    """A view with the axes reversed."""
    return TileType(tile.entry, tile.shape[::-1], tile.strides[::-1], -tile.triangle)(tile), _same_pointer


@intrinsic
def lower(_: Any, tile: Any) -> Any:
    """A view that tells a product to fill, or a solve to use, the lower triangle only."""
    return TileType(tile.entry, tile.shape, tile.strides, triangle=1)(tile), _same_pointer


@intrinsic
def diagonal(_: Any, tile: Any) -> Any:
    """A view of a square tile's diagonal, as one column."""
    return TileType(tile.entry, (tile.shape[0], 1), (sum(tile.strides), 1))(tile), _same_pointer


def _alternate_rows(tile: TileType, first: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return tile.address(builder, values[0], [first, 0])

    shape, strides = ((tile.shape[0] + 1 - first) // 2, tile.shape[1]), (2 * tile.strides[0], tile.strides[1])
    return TileType(tile.entry, shape, strides)(tile), generate


@intrinsic
def even_rows(_: Any, tile: Any) -> Any:
    """A view of `tile[0::2]`."""
    return _alternate_rows(tile, 0)


@intrinsic
def odd_rows(_: Any, tile: Any) -> Any:
    """A view of `tile[1::2]`."""
    return _alternate_rows(tile, 1)


def _indexed(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `tile[index]`."""
    tile, index = signature.args[:2]
    is_tuple = isinstance(index, types.BaseTuple)
    pairs = (
        zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        if is_tuple
        else [(values[1], index)]
    )
    return tile.address(builder, values[0], [context.cast(builder, *pair, types.intp) for pair in pairs])


@type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    return lambda tile, index: tile.entry if isinstance(tile, TileType) else None


@lower_builtin(operator.getitem, TileType, types.Any)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_indexed(context, builder, signature, values), align=4)


@type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    def result_type(tile: Any, index: Any, value: Any) -> Any:
        return types.void if isinstance(tile, TileType) and isinstance(tile.entry, VectorType) else None

    return result_type


@lower_builtin(operator.setitem, TileType, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> None:
    value = as_vector(context, builder, values[2], signature.args[2], signature.args[0].entry)
    builder.store(value, _indexed(context, builder, signature, values), align=4)


def _literal(tile: Any, size: int) -> Any:
    return types.literal(size)(tile), lambda context, *_: context.get_constant(types.intp, size)


@intrinsic
def height(_: Any, tile: Any) -> Any:
    """The first extent, as a literal that can shape further tiles."""
    return _literal(tile, tile.shape[0])


@intrinsic
def width(_: Any, tile: Any) -> Any:
    """The last extent, likewise."""
    return _literal(tile, tile.shape[-1])


@intrinsic
def lanes_of(_: Any, tile: Any) -> Any:
    """The number of lanes, likewise."""
    return _literal(tile, tile.entry.lanes)
