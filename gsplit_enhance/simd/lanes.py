"""A Numba type for float32 values side by side, which LLVM lowers to whatever the CPU has.

A vector has 16 lanes, unless the call that makes it gives another literal number as `lanes`.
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
"""Annotation for a vector inside a kernel."""

FUSE = ("contract", "nsz")


class VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"Vector({lanes})")

    @property
    def floats(self) -> Any:
        return ir.VectorType(ir.FloatType(), self.lanes)


vector = VectorType(LANES)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.floats)


def vector_type(lanes: Any) -> VectorType | None:
    """The type that a `lanes` argument asks for, or None if it is not a literal."""
    if lanes is None or isinstance(lanes, types.Omitted | types.NoneType):
        return vector
    return VectorType(lanes.literal_value) if isinstance(lanes, types.IntegerLiteral) else None


def _integers(like: Any, values: int | list[int]) -> Any:
    lanes = like.type.count
    return ir.VectorType(ir.IntType(32), lanes)([values] * lanes if isinstance(values, int) else values)


def broadcast(builder: Any, number: Any, kind: VectorType) -> Any:
    first = builder.insert_element(kind.floats(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _integers(first, 0))


def as_vector(context: Any, builder: Any, value: Any, numba_type: Any, kind: Any) -> Any:
    """Emit code that broadcasts `value` unless it is a vector already."""
    if numba_type == kind:
        return value
    return broadcast(builder, context.cast(builder, value, numba_type, types.float32), kind)


def _common_type(*operands: Any) -> VectorType | None:
    """The type of the vectors among the operands, if they agree and the rest are numbers."""
    kinds = {operand for operand in operands if not isinstance(operand, types.Number)}
    kind = kinds.pop() if len(kinds) == 1 else None
    return kind if isinstance(kind, VectorType) else None


def _on_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, pairs = _common_type(*signature.args), zip(values, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair, kind) for pair in pairs))

    return generate


def _lane_by_lane(emit: Callable[..., Any], *operands: Any) -> Any:
    kind = _common_type(*operands)
    return kind and (kind(*operands), _on_vectors(emit))


def _define_operator(operators: tuple[Any, Any], instruction: str) -> None:
    generate = _on_vectors(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FUSE))
    for function in operators:
        type_callable(function)(lambda context: lambda a, b: _common_type(a, b))
        for operands in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
            lower_builtin(function, *operands)(generate)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")
type_callable(operator.neg)(lambda context: lambda a: _common_type(a))
lower_builtin(operator.neg, VectorType)(_on_vectors(lambda builder, a: builder.fneg(a)))


def call_llvm(builder: Any, name: str, a: Any) -> Any:
    kind, full_name = ir.FunctionType(a.type, [a.type]), f"llvm.{name}.v{a.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [a])


def _where_greater(builder: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), yes, no)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _where_greater(builder, a, b, a, b)


def _folded(combine: Callable[[Any, Any, Any], Any], kind: Any) -> Any:
    """Combine the lanes pairwise, in the same order on every CPU."""

    def emit(builder: Any, a: Any) -> Any:
        step = kind.lanes // 2
        while step:
            partners = _integers(a, [lane ^ step for lane in range(kind.lanes)])
            a = combine(builder, a, builder.shuffle_vector(a, a, partners))
            step //= 2
        return builder.extract_element(a, ir.IntType(32)(0))

    return _common_type(kind) and (types.float32(kind), _on_vectors(emit))


@intrinsic(prefer_literal=True)
def splat(_: Any, number: Any, lanes: Any = None) -> Any:
    """The number in every lane."""
    kind = vector_type(lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return as_vector(context, builder, values[0], number, signature.return_type)

    return kind and (kind(number, lanes or types.none), generate)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lane_by_lane(lambda builder, a: call_llvm(builder, "sqrt", a), a)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return _lane_by_lane(lambda builder, a: call_llvm(builder, "fabs", a), a)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return _lane_by_lane(_larger, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where either is NaN."""
    return _lane_by_lane(lambda builder, a, b: _where_greater(builder, b, a, a, b), a, b)


@intrinsic
def where_greater(_: Any, a: Any, b: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes where a > b, `no` in the others."""
    return _lane_by_lane(_where_greater, a, b, yes, no)


@intrinsic
def lane_sum(_: Any, a: Any) -> Any:
    return _folded(ir.IRBuilder.fadd, a)


@intrinsic
def lane_max(_: Any, a: Any) -> Any:
    return _folded(_larger, a)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), kind.floats.as_pointer())


def is_float_buffer(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any = None) -> Any:
    """`array.ravel()[offset : offset + lanes]` of a C-contiguous float32 array."""
    kind = vector_type(lanes) if is_float_buffer(array) else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, signature.return_type), align=4)

    return kind and (kind(array, offset, lanes or types.none), generate)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """`array.ravel()[offset : offset + lanes] = value`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, value), align=4)

    is_valid = is_float_buffer(array) and isinstance(value, VectorType)
    return (types.void(array, offset, value), generate) if is_valid else None


@intrinsic
def _low_bits_as_exponent(_: Any, a: Any) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        shift = _integers(a, 23)
        return builder.bitcast(builder.shl(builder.bitcast(a, shift.type), shift), a.type)

    return _lane_by_lane(emit, a)


@intrinsic
def _frexp(_: Any, a: Any) -> Any:
    """(m, e) with a = m 2^e and m in [√½, √2)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        root_half, shift = _integers(values[0], 0x3F3504F3), _integers(values[0], 23)
        bits = builder.bitcast(values[0], shift.type)
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        mantissa = builder.sub(bits, builder.shl(exponent, shift))
        parts = [builder.bitcast(mantissa, a.floats), builder.sitofp(exponent, a.floats)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(a, 2)(a), generate


_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**23 + 127
"""Added to a float, this rounds it to a whole k and leaves the exponent field of 2^k in the low bits."""


@inline
def unclipped_exp(a: Vector) -> Vector:
    """e^a for |a| ≤ 87, to a relative 2e-7 (1 + |a|): a = (k + f) log 2, with a minimax 2^f."""
    biased = a * (1 / _LOG_2) + _ROUNDER
    f = a * (1 / _LOG_2) - (biased - _ROUNDER)
    square = f * f  # Summed in pairs of terms, which need not wait for each other.
    tail = (0.24022242 + f * 0.055507328) + square * (0.0096715258 + f * 0.0013265171)
    return ((1.0 + f * 0.69314698) + square * tail) * _low_bits_as_exponent(biased)


@inline
def exp(a: Vector) -> Vector:
    """e^a for a clipped to ±87."""
    return unclipped_exp(minimum(maximum(a, -87.0), 87.0))


@inline
def log1p(a: Vector) -> Vector:
    """log(1 + a) for a from 0 to 1, to 4e-7, by a minimax polynomial."""
    square = a * a
    tail = (-0.22589807 + a * 0.13467462) + square * (-0.05514527 + a * 0.010764536)
    return a * 0.99998114 + square * ((-0.49947179 + a * 0.32824222) + square * tail)


@inline
def log(a: Vector) -> Vector:
    """Natural logarithm of positive, normal floats: a = m 2^e, log m = 2 atanh((m − 1)/(m + 1))."""
    mantissa, exponent = _frexp(a)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    square = r * r
    return exponent * _LOG_2 + r * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
