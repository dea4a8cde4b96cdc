"""`WIDTH` float64 values that a kernel holds in vector registers and works on at once.

numba keeps the running sums of an ordinary loop in memory. Lanes keep them in registers, which
is several times faster, and LLVM turns them into whatever the processor has.
"""

import math
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic

WIDTH, FOLD = 32, 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_WORDS = ir.VectorType(ir.IntType(64), WIDTH)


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
def absolute(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.fabs.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _LANES(_LANES), emit


def _fused(builder: Any, total: Any, x: Any, y: Any) -> Any:
    kind = ir.FunctionType(x.type, [x.type] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{len(x.type)}f64")
    return builder.call(fused, [x, y, total])


@intrinsic
def add_product(_: Any, total: Any, x: Any, y: Any) -> Any:
    """`total + x * y`."""
    return _LANES(_LANES, _LANES, _LANES), lambda c, b, s, a: _fused(b, *a)


@intrinsic
def add_dot(_: Any, array: Any, x: Any, y: Any) -> Any:
    """Add the lanes' products to the `FOLD` running sums in an array."""
    sums, places = ir.VectorType(ir.DoubleType(), FOLD), ir.VectorType(ir.IntType(32), FOLD)

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> None:
        address = b.bitcast(_address(context, b, signature, arguments), sums.as_pointer())
        total = b.load(address, align=8)
        for start in range(0, WIDTH, FOLD):
            part = places(list(range(start, start + FOLD)))
            total = _fused(b, total, *(b.shuffle_vector(v, v, part) for v in arguments[1:]))
        b.store(total, address, align=8)

    return types.void(array, _LANES, _LANES), emit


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


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda c, b, s, a: b.ctpop(a[0])


def _series(b: Any, z: Any, terms: list[float]) -> Any:
    total = _VECTOR(terms[-1])
    for term in terms[-2::-1]:
        total = _fused(b, _VECTOR(term), total, z)
    return total


def _log2(b: Any, x: Any) -> Any:
    # x = 2 ** whole * rest, with rest between the roots of a half and of two
    bits, one = b.bitcast(x, _WORDS), _VECTOR(1.0)
    whole = b.sub(b.lshr(b.add(bits, _WORDS(0x95F619980C433)), _WORDS(52)), _WORDS(1023))
    rest = b.bitcast(b.sub(bits, b.shl(whole, _WORDS(52))), _VECTOR)
    whole = b.sitofp(b.trunc(whole, ir.VectorType(ir.IntType(32), WIDTH)), _VECTOR)
    z = b.fdiv(b.fsub(rest, one), b.fadd(rest, one))
    atanh = _series(b, b.fmul(z, z), [2 / math.log(2) / n for n in range(1, 20, 2)])
    return _fused(b, whole, z, atanh)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm, for x from 1e-300 up."""
    return _LANES(_LANES), lambda c, b, s, a: b.fmul(_log2(b, a[0]), _VECTOR(math.log(2)))


@intrinsic
def power(_: Any, x: Any, exponent: Any) -> Any:
    """`x ** exponent` to 13 digits, for x from 1e-300 to 1. The least result is 1e-150.

    The C library's would take the lanes one at a time, five times as slowly.
    """

    def emit(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        log = b.fmul(_log2(b, arguments[0]), arguments[1])
        log = b.select(b.fcmp_ordered("<", log, _VECTOR(-498.0)), _VECTOR(-498.0), log)
        rounded = b.fadd(log, _VECTOR(1.5 * 2**52))  # its last bits now hold the whole part
        rest = b.fsub(log, b.fsub(rounded, _VECTOR(1.5 * 2**52)))
        rest = _series(b, rest, [math.log(2) ** n / math.factorial(n) for n in range(12)])
        scale = b.shl(b.bitcast(rounded, _WORDS), _WORDS(52))
        return b.bitcast(b.add(b.bitcast(rest, _WORDS), scale), _VECTOR)

    return _LANES(_LANES, _LANES), emit
