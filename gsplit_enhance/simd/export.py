"""Compile a kernel to object files that run without Numba; `standalone` loads them."""

import ctypes
import importlib
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from gsplit_enhance.simd.compile import subroutine

# Called when an array's last owner lets go. Arguments have no owner here, so it never runs.
_DESTRUCTOR = "NRT_MemInfo_call_dtor"
_BYTES = ir.IntType(8).as_pointer()
_SIZES = cgutils.intp_t.as_pointer()
# The fields that follow the object header in NumPy's PyArrayObject: data, ndim, shape, strides.
_ARRAY_FIELDS = ir.LiteralStructType([_BYTES, ir.IntType(32), _SIZES, _SIZES])


def export_kernel(
    module: str, name: str, constants: int, arguments: tuple[Any, ...], symbol: str
) -> list[bytes]:
    """The kernel for these arguments, and a function `symbol` that calls it with a Python tuple of such."""
    signature = (
        *(types.literal(int(n)) for n in arguments[:constants]),
        *map(numba.typeof, arguments[constants:]),
    )
    dispatcher = subroutine(getattr(importlib.import_module(module), name).__wrapped__)
    dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    _, _, (code, bitcode) = compiled.library.serialize_using_object_code()

    process = ctypes.CDLL(None)
    needed = [function.name for function in llvm.parse_bitcode(bitcode).functions if function.is_declaration]
    missing = [n for n in needed if not (n.startswith("llvm.") or n == _DESTRUCTOR or hasattr(process, n))]
    if missing:
        raise TypeError(f"{name} needs Numba's runtime, perhaps to allocate an array: {', '.join(missing)}")

    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return [code, machine.emit_object(llvm.parse_assembly(str(_entry_point(compiled, name, symbol))))]


def _entry_point(compiled: Any, name: str, symbol: str) -> ir.Module:
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(symbol)
    destructor = ir.Function(module, ir.FunctionType(ir.VoidType(), [_BYTES]), _DESTRUCTOR)
    ir.IRBuilder(destructor.append_basic_block()).ret_void()

    python_object = context.get_argument_type(types.pyobject)
    function = ir.Function(module, ir.FunctionType(python_object, [python_object]), symbol)
    builder = ir.IRBuilder(function.append_basic_block())
    python = context.get_python_api(builder)
    values = _unpack_items(python, function.args[0], signature.args)
    with cgutils.if_unlikely(builder, python.c_api_error()):
        builder.ret(python.get_null_object())

    thread = python.save_thread()
    status, result = context.call_internal_no_propagate(builder, compiled.fndesc, signature, values)
    python.restore_thread(thread)
    with cgutils.if_unlikely(builder, status.is_error):
        python.err_set_string("PyExc_RuntimeError", f"the kernel {name} raised an exception")
        builder.ret(python.get_null_object())

    kind = signature.return_type
    if kind == types.none:
        builder.ret(python.make_none())
    elif isinstance(kind, types.Float):
        builder.ret(python.float_from_double(context.cast(builder, result, kind, types.float64)))
    else:
        builder.ret(python.long_from_longlong(context.cast(builder, result, kind, types.int64)))
    return module


def _unpack_items(python: Any, items: Any, kinds: Any) -> list[Any]:
    return [_unpack(python, python.tuple_getitem(items, i), kind) for i, kind in enumerate(kinds)]


def _unpack(python: Any, item: Any, kind: Any) -> Any:
    """Emit code that turns a Python object, known to be of this Numba type, into the kernel's value."""
    context, builder = python.context, python.builder
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, _unpack_items(python, item, kind))
    if isinstance(kind, types.Boolean):
        return cgutils.is_not_null(builder, python.object_istrue(item))
    if isinstance(kind, types.Integer):
        return context.cast(builder, python.long_as_longlong(item), types.int64, types.unliteral(kind))
    if isinstance(kind, types.Float):
        return context.cast(builder, python.float_as_double(item), types.float64, kind)
    if not isinstance(kind, types.Array):
        raise TypeError(f"a standalone kernel cannot take a {kind}")
    fields = builder.load(
        cgutils.pointer_add(builder, item, object.__basicsize__, _ARRAY_FIELDS.as_pointer())
    )
    data, _, shape, strides = cgutils.unpack_tuple(builder, fields)
    array = context.make_array(kind)(context, builder)
    populate_array(
        array,
        data=builder.bitcast(data, array.data.type),
        shape=[builder.load(cgutils.gep(builder, shape, axis)) for axis in range(kind.ndim)],
        strides=[builder.load(cgutils.gep(builder, strides, axis)) for axis in range(kind.ndim)],
        itemsize=context.get_abi_sizeof(array.data.type.pointee),
        meminfo=None,
    )
    return array._getvalue()
