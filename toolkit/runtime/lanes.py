"""`WIDTH` float64 values that a kernel holds in vector registers and works on at once.

numba keeps the running sums of an ordinary loop in memory. Lanes keep them in registers, which
is several times faster, and LLVM turns them into whatever the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic

WIDTH = 32
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(data, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any) -> Any:
    """The first `WIDTH` values of a contiguous float64 array."""
    return _LANES(array), lambda c, b, s, a: b.load(_address(c, b, s, a), align=8)


@intrinsic
def store(_: Any, array: Any, lanes: Any) -> Any:
    """Write the lanes over the first `WIDTH` values of a contiguous float64 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], _address(context, builder, signature, arguments), align=8)

    return types.void(array, _LANES), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float64), emit


def _arithmetic(instruction: str) -> Any:
    @intrinsic
    def operation(_: Any, x: Any, y: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda c, b, s, a: getattr(b, instruction)(*a)

    return operation


add, subtract, multiply, divide = map(_arithmetic, ["fadd", "fsub", "fmul", "fdiv"])


@intrinsic
def add_product(_: Any, total: Any, x: Any, y: Any) -> Any:
    """`total + x * y`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f64")
        return builder.call(fused, [arguments[1], arguments[2], arguments[0]])

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def if_less(_: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
    """`then if x < y else otherwise`, lane by lane. NaN is less than nothing."""
    signature = _LANES(_LANES, _LANES, _LANES, _LANES)
    return signature, lambda c, b, s, a: b.select(b.fcmp_ordered("<", a[0], a[1]), a[2], a[3])


@intrinsic
def at_most(_: Any, x: Any, y: Any) -> Any:
    """An integer with a bit set for each lane where `x <= y`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_LANES, _LANES), emit


@intrinsic
def first_lane(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit. `bits &= bits - 1` then clears it."""
    return types.int64(types.int64), lambda c, b, s, a: b.cttz(a[0], cgutils.true_bit)
