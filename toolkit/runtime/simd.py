"""A vector of `WIDTH` float64 values that a kernel works on at once (SIMD).

numba keeps the running sums of an ordinary loop in memory. A vector stays in the processor's
registers, which is several times faster, and LLVM uses whatever instructions the processor has.

Inside a kernel, a vector behaves like a short NumPy array. It has `+`, `-`, `*`, `/` and `abs`,
and a number is broadcast wherever a vector is expected. A comparison gives a mask, which `where`
and `bitmask` take. One position of a vector is called a lane.

    difference = query[column] - simd.load(block[column])
    total += simd.where(difference > 0, difference, 0.0)
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

WIDTH = 32
FOLD = 4  # the number of partial sums that `add_dot` keeps

Vector = Any  # for annotations: vectors exist only in compiled code

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_BOOLEANS = ir.VectorType(ir.IntType(1), WIDTH)

intrinsic: Any = extending.intrinsic
_numba: Any = extending


# The two types


class _VectorType(types.Type):
    pass


class _MaskType(types.Type):
    pass


_VECTOR = _VectorType("Vector")
_MASK = _MaskType("Mask")


@_numba.register_model(_VectorType)
def _vector_model(manager: Any, kind: Any) -> Any:
    return _numba.models.PrimitiveModel(manager, kind, _DOUBLES)


@_numba.register_model(_MaskType)
def _mask_model(manager: Any, kind: Any) -> Any:
    return _numba.models.PrimitiveModel(manager, kind, _BOOLEANS)


@_numba.lower_cast(types.Number, _VectorType)
def _number_to_vector(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    value = context.cast(builder, number, source, types.float64)
    first = builder.insert_element(_DOUBLES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


# Operators


def _emitter(build: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt `build(builder, *arguments)`, which writes LLVM instructions, to numba's form."""
    return lambda context, builder, signature, arguments: build(builder, *arguments)


def _call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = builder.module.declare_intrinsic(f"llvm.{name}.v{len(kind)}f64", fnty=signature)
    return builder.call(function, vectors)


def _define_operator(function: Any, result: Any, build: Callable[..., Any]) -> None:
    """Define a binary operator for two vectors, or for a vector and a number."""

    def result_type(x: Any, y: Any) -> Any:
        if _VECTOR in (x, y) and all(isinstance(z, _VectorType | types.Number) for z in (x, y)):
            return result
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x = context.cast(builder, arguments[0], signature.args[0], _VECTOR)
        y = context.cast(builder, arguments[1], signature.args[1], _VECTOR)
        return build(builder, x, y)

    _numba.type_callable(function)(lambda context: result_type)
    _numba.lower_builtin(function, _VectorType, _VectorType)(emit)
    _numba.lower_builtin(function, _VectorType, types.Number)(emit)
    _numba.lower_builtin(function, types.Number, _VectorType)(emit)


def _define_arithmetic(function: Any, in_place: Any, build: Callable[..., Any]) -> None:
    _define_operator(function, _VECTOR, build)
    _define_operator(in_place, _VECTOR, build)


def _define_comparison(function: Any, symbol: str) -> None:
    # As in NumPy, a comparison with NaN is false, except for `!=`.
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    _define_operator(function, _MASK, lambda builder, x, y: compare(builder, symbol, x, y))


_define_arithmetic(operator.add, operator.iadd, ir.IRBuilder.fadd)
_define_arithmetic(operator.sub, operator.isub, ir.IRBuilder.fsub)
_define_arithmetic(operator.mul, operator.imul, ir.IRBuilder.fmul)
_define_arithmetic(operator.truediv, operator.itruediv, ir.IRBuilder.fdiv)
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")


@_numba.type_callable(abs)
def _type_abs(context: Any) -> Any:
    return lambda x: _VECTOR if x == _VECTOR else None


@_numba.lower_builtin(abs, _VectorType)
def _lower_abs(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _call_llvm(builder, "fabs", *arguments)


# Between vectors and memory. numba passes each intrinsic its typing context first.


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the start of the array that is the first argument."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(data, _DOUBLES.as_pointer())


@intrinsic
def load(_: Any, array: Any) -> Any:
    """The first `WIDTH` values of a contiguous float64 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _VECTOR(array), emit


@intrinsic
def store(_: Any, array: Any, vector: Any) -> Any:
    """Write a vector over the first `WIDTH` values of a contiguous float64 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], _address(context, builder, signature, arguments), align=8)

    return types.void(array, _VECTOR), emit


@intrinsic
def prefetch(_: Any, array: Any) -> Any:
    """Start to bring the first values of an array into the processor's cache, without waiting."""
    byte_pointer = ir.IntType(8).as_pointer()
    integer = ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), byte_pointer)
        kind = ir.FunctionType(ir.VoidType(), [byte_pointer, integer, integer, integer])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], kind)
        builder.call(function, [address, integer(0), integer(3), integer(1)])  # read, keep, data

    return types.void(array), emit


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """A vector with one number in every lane."""
    return _VECTOR(_VECTOR), _emitter(lambda builder, vector: vector)


# Choosing


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """`x` in the lanes where the mask is true, and `y` in the others."""
    return _VECTOR(_MASK, _VECTOR, _VECTOR), _emitter(ir.IRBuilder.select)


def _minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", y, x), y, x)


def _maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), y, x)


@intrinsic
def minimum(_: Any, x: Any, y: Any) -> Any:
    """The smaller value in each lane. As with Python's `min`, it is `x` if either is NaN."""
    return _VECTOR(_VECTOR, _VECTOR), _emitter(_minimum)


@intrinsic
def maximum(_: Any, x: Any, y: Any) -> Any:
    """The larger value in each lane. As with Python's `max`, it is `x` if either is NaN."""
    return _VECTOR(_VECTOR, _VECTOR), _emitter(_maximum)


@intrinsic
def bitmask(_: Any, mask: Any) -> Any:
    """An integer whose bit i is set if the mask is true in lane i."""

    def build(builder: Any, mask: Any) -> Any:
        return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(_MASK), _emitter(build)


@intrinsic
def first_set_bit(_: Any, bits: Any) -> Any:
    """The position of an integer's lowest set bit. `bits &= bits - 1` then clears that bit."""
    never_zero = ir.IntType(1)(1)
    return types.int64(types.int64), _emitter(lambda builder, bits: builder.cttz(bits, never_zero))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """The number of set bits in an integer."""
    return types.int64(types.int64), _emitter(ir.IRBuilder.ctpop)


# Running sums


@intrinsic
def cumsum(_: Any, x: Any) -> Any:
    """In each lane, the sum of that lane and all the earlier ones."""

    def build(builder: Any, x: Any) -> Any:
        shift = 1
        while shift < WIDTH:  # add the vector to itself, moved up by 1, 2, 4, ... lanes
            sources = [lane - shift if lane >= shift else WIDTH for lane in range(WIDTH)]
            x = builder.fadd(x, builder.shuffle_vector(x, _DOUBLES(0.0), _INDICES(sources)))
            shift *= 2
        return x

    return _VECTOR(_VECTOR), _emitter(build)


@intrinsic
def total(_: Any, x: Any) -> Any:
    """The sum of all the lanes."""

    def build(builder: Any, x: Any) -> Any:
        while half := len(x.type) // 2:  # add the upper half to the lower half
            indices = ir.VectorType(ir.IntType(32), half)
            lower = builder.shuffle_vector(x, x, indices(list(range(half))))
            upper = builder.shuffle_vector(x, x, indices(list(range(half, 2 * half))))
            x = builder.fadd(lower, upper)
        return builder.extract_element(x, ir.IntType(32)(0))

    return types.float64(_VECTOR), _emitter(build)


@intrinsic
def last(_: Any, x: Any) -> Any:
    """The number in the last lane."""

    def build(builder: Any, x: Any) -> Any:
        return builder.extract_element(x, ir.IntType(32)(WIDTH - 1))

    return types.float64(_VECTOR), _emitter(build)


# Sums of products


def _add_product(builder: Any, total: Any, x: Any, y: Any) -> Any:
    return _call_llvm(builder, "fmuladd", x, y, total)


@intrinsic
def add_product(_: Any, total: Any, x: Any, y: Any) -> Any:
    """`total + x * y` as one fused multiply-add, which is faster and rounds only once."""
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), _emitter(_add_product)


@intrinsic
def add_dot(_: Any, array: Any, x: Any, y: Any) -> Any:
    """Add the dot product of two vectors to the `FOLD` partial sums in an array."""
    sums = ir.VectorType(ir.DoubleType(), FOLD)
    indices = ir.VectorType(ir.IntType(32), FOLD)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        address = builder.bitcast(address, sums.as_pointer())
        total = builder.load(address, align=8)
        for start in range(0, WIDTH, FOLD):
            lanes = indices(list(range(start, start + FOLD)))
            parts = [builder.shuffle_vector(vector, vector, lanes) for vector in arguments[1:]]
            total = _add_product(builder, total, *parts)
        builder.store(total, address, align=8)

    return types.void(array, _VECTOR, _VECTOR), emit


# Logarithms and powers. The C library would take the lanes one at a time, five times as slowly.

_MANTISSA_BITS = _INTEGERS(52)
_EXPONENT_BIAS = _INTEGERS(1023)
_BITS_FROM_ROOT_HALF_TO_ONE = _INTEGERS(0x95F619980C433)
# Adding this number rounds x to an integer, which is then held in the last bits of the sum.
_ROUNDER = _DOUBLES(1.5 * 2**52)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule. The coefficients start at the constant term."""
    total = _DOUBLES(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = _add_product(builder, _DOUBLES(coefficient), total, x)
    return total


def _log2(builder: Any, x: Any) -> Any:
    # Write x as mantissa * 2 ** exponent, with the mantissa between sqrt(1/2) and sqrt(2).
    bits = builder.bitcast(x, _INTEGERS)
    biased = builder.lshr(builder.add(bits, _BITS_FROM_ROOT_HALF_TO_ONE), _MANTISSA_BITS)
    exponent = builder.sub(biased, _EXPONENT_BIAS)
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, _MANTISSA_BITS)), _DOUBLES)
    # Few processors can convert a vector of 64-bit integers, so that is done by their bits.
    rounded = builder.add(builder.bitcast(_ROUNDER, _INTEGERS), exponent)
    exponent = builder.fsub(builder.bitcast(rounded, _DOUBLES), _ROUNDER)
    # log(mantissa) = 2 (z + z³/3 + z⁵/5 + ...), where z = (mantissa - 1) / (mantissa + 1).
    one = _DOUBLES(1.0)
    z = builder.fdiv(builder.fsub(mantissa, one), builder.fadd(mantissa, one))
    coefficients = [2 / math.log(2) / n for n in range(1, 20, 2)]
    series = _polynomial(builder, builder.fmul(z, z), coefficients)
    return _add_product(builder, exponent, z, series)


def _exp2(builder: Any, x: Any) -> Any:
    rounded = builder.fadd(x, _ROUNDER)
    fraction = builder.fsub(x, builder.fsub(rounded, _ROUNDER))
    # 2 ** fraction comes from Taylor's series, and the integer is added to its exponent.
    coefficients = [math.log(2) ** n / math.factorial(n) for n in range(12)]
    series = builder.bitcast(_polynomial(builder, fraction, coefficients), _INTEGERS)
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _MANTISSA_BITS)
    return builder.bitcast(builder.add(series, exponent), _DOUBLES)


@intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm, for x of 1e-300 or more."""

    def build(builder: Any, x: Any) -> Any:
        return builder.fmul(_log2(builder, x), _DOUBLES(math.log(2)))

    return _VECTOR(_VECTOR), _emitter(build)


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """The exponential function to 13 digits. x is kept from -300 to 300, against overflow."""

    def build(builder: Any, x: Any) -> Any:
        x = _maximum(builder, _minimum(builder, x, _DOUBLES(300.0)), _DOUBLES(-300.0))
        return _exp2(builder, builder.fmul(x, _DOUBLES(1 / math.log(2))))

    return _VECTOR(_VECTOR), _emitter(build)


@intrinsic
def power(_: Any, x: Any, exponent: Any) -> Any:
    """`x ** exponent` to 13 digits, for x from 1e-300 to 1. The smallest result is 1e-150."""

    def build(builder: Any, x: Any, exponent: Any) -> Any:
        logarithm = builder.fmul(_log2(builder, x), exponent)
        return _exp2(builder, _maximum(builder, logarithm, _DOUBLES(-498.0)))

    return _VECTOR(_VECTOR, _VECTOR), _emitter(build)
