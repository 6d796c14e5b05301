"""Vectors of 32 int16 lanes, which hold four times as many numbers as those of `simd`.

Offsets count int16 elements, whatever the array's own type, so a float64 array can hold them.
"""

from typing import Any

from llvmlite import ir
from numba import types

from hmm_core._kernels.simd import LANES, call_llvm, fill_lanes, float64x8, instruction_of, new_type

SHORT_LANES = 32
LARGEST_SHORT = 2**15 - 1

_SHORT = ir.IntType(16)
_SHORTS = ir.VectorType(_SHORT, SHORT_LANES)
_int16x32 = new_type("int16x32", _SHORTS)


def _address(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    first = builder.bitcast(data, _SHORT.as_pointer())
    return builder.bitcast(builder.gep(first, [offset], source_etype=_SHORT), kind.as_pointer())


def _read(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    return builder.load(_address(builder, data, offset, kind), align=2, typ=kind)


@instruction_of(_int16x32, types.intp)
def splat(builder: Any, value: Any) -> Any:
    """The low 16 bits of `value` in every lane."""
    return fill_lanes(builder, builder.trunc(value, _SHORT), SHORT_LANES)


@instruction_of(_int16x32, None, types.intp)
def load(builder: Any, data: Any, offset: Any) -> Any:
    return _read(builder, data, offset, _SHORTS)


@instruction_of(types.int64, None, types.intp)
def load_one(builder: Any, data: Any, offset: Any) -> Any:
    """One element, read as unsigned."""
    return builder.zext(_read(builder, data, offset, _SHORT), ir.IntType(64))


@instruction_of(types.none, None, types.intp, _int16x32)
def store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, offset, _SHORTS), align=2)


@instruction_of(types.none, None, types.intp, float64x8)
def store_truncated(builder: Any, data: Any, offset: Any, value: Any) -> None:
    """Writes eight floats, which must be in range, as eight elements."""
    whole = builder.fptosi(value, ir.VectorType(ir.IntType(32), LANES))
    shorts = builder.trunc(whole, ir.VectorType(_SHORT, LANES))
    builder.store(shorts, _address(builder, data, offset, shorts.type), align=2)


@instruction_of(_int16x32, _int16x32, _int16x32)
def add(builder: Any, a: Any, b: Any) -> Any:
    """The sum, or the nearest number that fits."""
    return call_llvm(builder, "llvm.sadd.sat.v32i16", _SHORTS, a, b)


@instruction_of(_int16x32, _int16x32, _int16x32)
def subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.sub(a, b)


@instruction_of(_int16x32, _int16x32, _int16x32)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return call_llvm(builder, "llvm.smin.v32i16", _SHORTS, a, b)


@instruction_of(_int16x32, _int16x32, _int16x32)
def bitwise_or(builder: Any, a: Any, b: Any) -> Any:
    return builder.or_(a, b)


@instruction_of(_int16x32, _int16x32, _int16x32, _int16x32)
def zero_where_greater(builder: Any, a: Any, b: Any, otherwise: Any) -> Any:
    return builder.select(builder.icmp_signed(">", a, b), ir.Constant(_SHORTS, None), otherwise)
