"""The C function around a kernel. It reads its arguments through CPython's stable interface.

Numba's own wrapper calls into Numba, which every job would then have to import.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_POINTER, _SIZE, _INT = cgutils.voidptr_t, cgutils.intp_t, ir.IntType(32)
_BUFFER = ir.LiteralStructType(
    [_POINTER, _POINTER, _SIZE, _SIZE, _INT, _INT, _POINTER, *[_SIZE.as_pointer()] * 3, _POINTER]
)
"""Py_buffer, of which these fields are read:"""
_DATA, _ITEM_SIZE, _SHAPE, _STRIDES = 0, 3, 7, 8
_WITH_STRIDES = _INT(0x18)  # PyBUF_STRIDES

_release_lock = types.ExternalFunction("PyEval_SaveThread", types.voidptr())
_take_lock = types.ExternalFunction("PyEval_RestoreThread", types.void(types.voidptr))


def entry_point(body: Callable[..., Any], arguments_type: Any) -> Any:
    """A `cfunc` that calls `body(*arguments)` without the interpreter's lock."""

    @intrinsic
    def unpack(_: Any, pointer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _from_python(context, builder, arguments_type, values[0])

        return arguments_type(pointer), generate

    @numba.cfunc(types.voidptr(types.voidptr))
    def call(pointer: Any) -> Any:
        arguments = unpack(pointer)
        thread = _release_lock()
        result = body(*arguments)
        _take_lock(thread)
        return _to_python(result)

    return call


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _from_python(context: Any, builder: Any, kind: Any, source: Any) -> Any:
    if isinstance(kind, types.Literal):
        return context.get_constant(kind.literal_type, kind.literal_value)
    if isinstance(kind, types.BaseTuple):
        items = [_call(builder, "PyTuple_GetItem", _POINTER, source, _SIZE(i)) for i in range(len(kind))]
        parts = [_from_python(context, builder, *pair) for pair in zip(kind, items, strict=True)]
        return context.make_tuple(builder, kind, parts)
    if isinstance(kind, types.Array):
        return _borrowed_array(context, builder, kind, source)
    if isinstance(kind, types.Integer):
        whole = _call(builder, "PyLong_AsUnsignedLongLongMask", ir.IntType(64), source)
        return context.cast(builder, whole, types.int64, kind)
    if isinstance(kind, types.Float | types.Boolean):
        number = _call(builder, "PyFloat_AsDouble", ir.DoubleType(), source)
        return context.cast(builder, number, types.float64, kind)
    raise TypeError(f"a kernel takes arrays, numbers and tuples of those, not {kind}")


def _borrowed_array(context: Any, builder: Any, kind: Any, source: Any) -> Any:
    """The caller's tuple keeps the memory alive."""
    buffer = cgutils.alloca_once(builder, _BUFFER)
    _call(builder, "PyObject_GetBuffer", _INT, source, buffer, _WITH_STRIDES)
    data, item_size, *axes = (
        builder.extract_value(builder.load(buffer), field) for field in (_DATA, _ITEM_SIZE, _SHAPE, _STRIDES)
    )
    shape, strides = ([builder.load(builder.gep(at, [_SIZE(i)])) for i in range(kind.ndim)] for at in axes)
    _call(builder, "PyBuffer_Release", ir.VoidType(), buffer)
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()  # as in the examples of Numba's extension API


@intrinsic
def _to_python(_: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(result, types.Integer):
            whole = context.cast(builder, values[0], result, types.int64)
            return _call(builder, "PyLong_FromLongLong", _POINTER, whole)
        if isinstance(result, types.Float):
            number = context.cast(builder, values[0], result, types.float64)
            return _call(builder, "PyFloat_FromDouble", _POINTER, number)
        return _call(builder, "Py_BuildValue", _POINTER, context.insert_const_string(builder.module, ""))

    is_allowed = isinstance(result, types.Integer | types.Float | types.NoneType)
    return (types.voidptr(result), generate) if is_allowed else None
