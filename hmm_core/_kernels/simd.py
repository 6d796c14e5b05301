"""Vectors of eight float64 lanes for numba kernels.

The instructions are written out because LLVM vectorises neither a running maximum nor `exp`
without fast-math, and fast-math would assume that there are no infinities. One vector is one
AVX-512 register, two AVX2 registers or four NEON registers.

Vectors take `+`, `-`, `*` and `/`. Arrays must be C-contiguous and are addressed by flat offset,
unchecked. numba's cache does not notice a change to a function in another file: after editing
this one, or any `inlined` function, delete the `__pycache__` folders.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hmm_core._common.arrays import Floats

LANES = 8
# How many elements ahead of a long array's reader to prefetch.
AHEAD = 512

# Reference counting costs more than a small model's whole step, so a kernel allocates nothing.
kernel = njit(cache=True, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
INLINE_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "forceinline": True,
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
inlined = njit(**INLINE_OPTIONS)

_INT32 = ir.IntType(32)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(_INT32, LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    in_llvm: Any


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.in_llvm)


def new_type(name: str, in_llvm: Any) -> Any:
    vector = _VectorType(name)
    vector.in_llvm = in_llvm
    return vector


_vector = float64x8 = new_type("float64x8", _DOUBLES)


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def _(context: Any) -> Any:
        return lambda left, right: _vector if left == right == _vector else None

    @lower_builtin(operation, _VectorType, _VectorType)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)


for _operation, _in_place, _instruction in [
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
]:
    _define_operator(_operation, _instruction)
    _define_operator(_in_place, _instruction)


def instruction_of(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *values)` callable from kernels. A parameter of None is an array,
    which `emit` gets as the pointer to its first element."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if wanted is None else value
                for wanted, kind, value in zip(parameters, signature.args, arguments, strict=True)
            ]
            return emit(builder, *values) or context.get_dummy_value()

        def typed(*given: Any) -> Any:
            pairs = list(zip(parameters, given, strict=True))
            if any(wanted is None and kind.layout != "C" for wanted, kind in pairs):
                return None
            return result(*[wanted or kind for wanted, kind in pairs]), generate

        # numba reads the number of arguments from the function's signature.
        by_count = [
            lambda _: typed(),
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
        ]
        definition: Any = by_count[len(parameters)]
        definition.__name__, definition.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(definition)

    return define


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _all(value: float) -> Any:
    return ir.Constant(_DOUBLES, [value] * LANES)


def _words(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * LANES)


def fill_lanes(builder: Any, value: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, value, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT32, lanes), None))


def _address(builder: Any, data: Any, offset: Any, kind: Any = _DOUBLES) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed(
        "<", ir.Constant(_WORDS, list(range(LANES))), fill_lanes(builder, count)
    )


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, "llvm.fmuladd.v8f64", _DOUBLES, a, b, c)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for distance in (4, 2, 1):
        swap = ir.Constant(_INDICES, [each ^ distance for each in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, swap))
    return builder.extract_element(value, _INT32(0))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme, whose chain of dependent instructions is short."""
    terms = [_all(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [_fma(builder, b, x, a) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


@instruction_of(_vector, types.float64)
def splat(builder: Any, value: Any) -> Any:
    """`value` in every lane."""
    return fill_lanes(builder, value)


@instruction_of(_vector, None, types.intp)
def load(builder: Any, data: Any, offset: Any) -> Any:
    """Eight elements of a float64 array."""
    return builder.load(_address(builder, data, offset), align=8)


@instruction_of(_vector, None, types.intp)
def broadcast(builder: Any, data: Any, offset: Any) -> Any:
    """One element of a float64 array in every lane, without numba's test for a negative index."""
    return fill_lanes(builder, builder.load(builder.gep(data, [offset])))


@instruction_of(types.none, None, types.intp, _vector)
def store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    """Writes eight elements of a float64 array, or of an integer array."""
    kind = data.type.pointee
    if isinstance(kind, ir.IntType):
        resize = builder.sext if kind.width > 32 else builder.trunc
        value = resize(builder.fptosi(value, _INDICES), ir.VectorType(kind, LANES))
    builder.store(value, _address(builder, data, offset, value.type), align=1)


@instruction_of(_vector, None, types.intp, types.intp, types.float64)
def _load_masked(builder: Any, data: Any, offset: Any, count: Any, fill: Any) -> Any:
    where, mask = _address(builder, data, offset), _first_lanes(builder, count)
    name = "llvm.masked.load.v8f64.p0"
    return call_llvm(builder, name, _DOUBLES, where, _INT32(8), mask, fill_lanes(builder, fill))


@instruction_of(types.none, None, types.intp, types.intp, _vector)
def _store_masked(builder: Any, data: Any, offset: Any, count: Any, value: Any) -> None:
    where, mask = _address(builder, data, offset), _first_lanes(builder, count)
    call_llvm(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), value, where, _INT32(8), mask)


@inlined
def load_first(array: Any, offset: int, count: int, fill: float) -> Any:
    """Reads at most `count` elements; the other lanes hold `fill`."""
    return load(array, offset) if count >= LANES else _load_masked(array, offset, count, fill)


@inlined
def store_first(array: Any, offset: int, count: int, value: Any) -> None:
    """Writes at most `count` elements of a float64 array."""
    if count >= LANES:
        store(array, offset, value)
    else:
        _store_masked(array, offset, count, value)


@instruction_of(_vector, _vector, _vector, _vector)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`."""
    return _fma(builder, a, b, c)


@instruction_of(_vector, _vector, _vector)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` where either is NaN."""
    return _maximum(builder, a, b)


@instruction_of(_vector, _vector, _vector, _vector, _vector)
def where_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `a > b`, `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@instruction_of(types.float64, _vector)
def largest(builder: Any, value: Any) -> Any:
    return _fold(builder, value, lambda a, b: _maximum(builder, a, b))


@instruction_of(types.float64, _vector)
def total(builder: Any, value: Any) -> Any:
    return _fold(builder, value, builder.fadd)


@instruction_of(types.float64, _vector, types.intp)
def element(builder: Any, value: Any, number: Any) -> Any:
    return builder.extract_element(value, number)


@instruction_of(types.int64, _vector, _vector)
def greater_bits(builder: Any, a: Any, b: Any) -> Any:
    """Bit i is set if `a > b` in lane i."""
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@instruction_of(types.int64, types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set; one must be."""
    return builder.cttz(bits, ir.IntType(1)(1))


@instruction_of(_vector, _vector, types.intp)
def swap(builder: Any, value: Any, pattern: Any) -> Any:
    """Lane i takes the value of lane `i ^ pattern`. One instruction if `pattern` is a constant."""
    result = value
    for each in range(LANES):
        moved = builder.extract_element(value, builder.xor(pattern, pattern.type(each)))
        result = builder.insert_element(result, moved, _INT32(each))
    return result


@instruction_of(types.none, None, types.intp, types.intp, types.intp)
def transpose(builder: Any, data: Any, source: Any, target: Any, count: Any) -> None:
    """Copies eight vectors, lanes and rows swapped. Rows from `count` on become minus infinity."""
    block = ir.VectorType(ir.DoubleType(), LANES * LANES)
    rows, kept = (
        builder.load(_address(builder, data, source, block), align=8),
        _first_lanes(builder, count),
    )
    for lane in range(LANES):
        picks = ir.Constant(_INDICES, list(range(lane, LANES * LANES, LANES)))
        column = builder.select(kept, builder.shuffle_vector(rows, rows, picks), _all(-math.inf))
        where = _address(builder, data, builder.add(target, target.type(lane * LANES)))
        builder.store(column, where, align=8)


@instruction_of(types.none, None, types.intp)
def prefetch(builder: Any, data: Any, offset: Any) -> None:
    """Asks for an element ahead of its use. Harmless out of bounds."""
    where = _address(builder, data, offset)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), where, _INT32(0), _INT32(3), _INT32(1))


@instruction_of(_vector)
def hidden_one(builder: Any) -> Any:
    """1 in every lane, unknown to the compiler. `fma(a, one, b)` is then exactly `a + b`, done by
    the multiplier, which leaves the adder free for `maximum`."""
    word = ir.IntType(64)
    bits = builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [word(0x3FF << 52)], False)
    return fill_lanes(builder, builder.bitcast(bits, ir.DoubleType()))


@instruction_of(_vector)
def lane_numbers(builder: Any) -> Any:
    return ir.Constant(_DOUBLES, [float(each) for each in range(LANES)])


# ln 2 in two parts, the first short enough for its product with any exponent to be exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06
# Adding this rounds a small number to an integer, which lands in the low bits.
_ROUNDER = 1.5 * 2.0**52


@instruction_of(_vector, _vector)
def exp(builder: Any, x: Any) -> Any:
    """For x up to 709. Zero below -700 and for NaN, so that no result is subnormal."""
    in_range = builder.fcmp_ordered(">", x, _all(-700.0))
    x = builder.select(in_range, x, _all(-700.0))
    rounded = _fma(builder, x, _all(1 / math.log(2)), _all(_ROUNDER))
    exponent = builder.fsub(rounded, _all(_ROUNDER))
    rest = _fma(builder, exponent, _all(-_LN2_LOW), _fma(builder, exponent, _all(-_LN2_HIGH), x))
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(14)])
    shifted = builder.shl(builder.bitcast(rounded, _WORDS), _words(52))
    scaled = builder.bitcast(builder.add(builder.bitcast(series, _WORDS), shifted), _DOUBLES)
    return builder.select(in_range, scaled, _all(0.0))


@instruction_of(_vector, _vector)
def log(builder: Any, x: Any) -> Any:
    """For zero and for finite numbers that are not subnormal."""
    root_half, two_to_52 = 0x3FE6A09E667F3BCD, 0x4330000000000000
    bits = builder.add(builder.bitcast(x, _WORDS), _words(0x3FF0000000000000 - root_half))
    biased = builder.or_(builder.lshr(bits, _words(52)), _words(two_to_52))
    exponent = builder.fsub(builder.bitcast(biased, _DOUBLES), _all(2.0**52 + 1023))
    fraction = builder.add(builder.and_(bits, _words(2**52 - 1)), _words(root_half))
    mantissa = builder.bitcast(fraction, _DOUBLES)
    # ln m = 2 atanh((m - 1) / (m + 1))
    s = builder.fdiv(builder.fsub(mantissa, _all(1.0)), builder.fadd(mantissa, _all(1.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / odd for odd in range(1, 21, 2)])
    result = _fma(builder, exponent, _all(math.log(2)), builder.fmul(s, series))
    return builder.select(builder.fcmp_ordered(">", x, _all(0.0)), result, _all(-math.inf))


@inlined
def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return (count + LANES - 1) & -LANES


@njit(cache=True)
def aligned(size: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(size + LANES)
    skip = (-np.int64(spare.ctypes.data) >> 3) & (LANES - 1)
    return spare[skip : skip + size]
