"""A Numba type for 16 float32 values side by side, which LLVM lowers to whatever the CPU has.

Inside a kernel, `+ - * /` work on vectors, and a number beside a vector is broadcast. A product
that feeds a sum becomes one fused multiply-add. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline

Vector = Any
"""Annotation for 16 floats inside a kernel."""

FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
FUSE = ("contract", "nsz")


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * LANES)


def as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """Emit code that broadcasts `value` unless it is a vector already."""
    if numba_type == vector:
        return value
    number = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _constant(_INTEGERS, 0))


def _on_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair) for pair in pairs))

    return generate


def _define_operator(operators: tuple[Any, Any], instruction: str) -> None:
    def result_type(a: Any, b: Any) -> Any:
        valid = vector in (a, b) and all(t == vector or isinstance(t, types.Number) for t in (a, b))
        return vector if valid else None

    generate = _on_vectors(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FUSE))
    for function in operators:
        type_callable(function)(lambda context: result_type)
        for operands in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
            lower_builtin(function, *operands)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")
type_callable(operator.neg)(lambda context: lambda a: vector if a == vector else None)
lower_builtin(operator.neg, VectorType)(_on_vectors(lambda builder, a: builder.fneg(a)))


def call_llvm(builder: Any, name: str, a: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), [a])


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, a: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine the lanes pairwise, in the same order on every CPU."""
    step = LANES // 2
    while step:
        partners = ir.Constant(_INTEGERS, [lane ^ step for lane in range(LANES)])
        a = combine(a, builder.shuffle_vector(a, a, partners))
        step //= 2
    return builder.extract_element(a, ir.IntType(32)(0))


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return vector(number), _on_vectors(lambda builder, a: a)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return vector(a), _on_vectors(lambda builder, a: call_llvm(builder, "sqrt", a))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return vector(a), _on_vectors(lambda builder, a: call_llvm(builder, "fabs", a))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return vector(a, b), _on_vectors(_larger)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    return vector(a, b), _on_vectors(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where_greater(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where a > b, `no` in the others."""
    return vector(a, b, yes, no), _on_vectors(
        lambda builder, a, b, yes, no: builder.select(builder.fcmp_ordered(">", a, b), yes, no)
    )


@intrinsic
def lane_sum(_: Any, a: Any) -> Any:
    return types.float32(a), _on_vectors(lambda builder, a: _fold(builder, a, builder.fadd))


@intrinsic
def lane_max(_: Any, a: Any) -> Any:
    return types.float32(a), _on_vectors(lambda ir_, a: _fold(ir_, a, lambda x, y: _larger(ir_, x, y)))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), FLOATS.as_pointer())


def is_float_buffer(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`array.ravel()[offset : offset + 16]` of a C-contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (vector(array, offset), generate) if is_float_buffer(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """`array.ravel()[offset : offset + 16] = value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, offset, vector), generate) if is_float_buffer(array) else None


@intrinsic
def _round(_: Any, a: Any) -> Any:
    return vector(a), _on_vectors(lambda builder, a: call_llvm(builder, "rint", a))


@intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def emit(builder: Any, exponent: Any) -> Any:
        biased = builder.add(builder.fptosi(exponent, _INTEGERS), _constant(_INTEGERS, 127))
        return builder.bitcast(builder.shl(biased, _constant(_INTEGERS, 23)), FLOATS)

    return vector(exponent), _on_vectors(emit)


@intrinsic
def _frexp(_: Any, a: Any) -> Any:
    """(m, e) with a = m 2^e and m in [√½, √2)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], _INTEGERS)
        root_half = _constant(_INTEGERS, 0x3F3504F3)
        exponent = builder.ashr(builder.sub(bits, root_half), _constant(_INTEGERS, 23))
        mantissa = builder.sub(bits, builder.shl(exponent, _constant(_INTEGERS, 23)))
        parts = [builder.bitcast(mantissa, FLOATS), builder.sitofp(exponent, FLOATS)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(vector, 2)(vector), generate


_LOG_2 = math.log(2)


@inline
def exp(a: Vector) -> Vector:
    """e^a for a clipped to ±87, to a relative 1e-7 (1 + |a|): a = k log 2 + r, then a series in r."""
    a = minimum(maximum(a, -87.0), 87.0)
    k = _round(a * (1 / _LOG_2))
    r = a - k * _LOG_2
    tail = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return (1.0 + r * (1.0 + r * (0.5 + r * tail))) * _power_of_two(k)


@inline
def log(a: Vector) -> Vector:
    """Natural logarithm of positive, normal floats: a = m 2^e, log m = 2 atanh((m − 1)/(m + 1))."""
    mantissa, exponent = _frexp(a)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    square = r * r
    return exponent * _LOG_2 + r * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
