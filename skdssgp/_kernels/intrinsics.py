"""Scalar operations that numba has no cheap spelling for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiler import intrinsic


@intrinsic
def choose(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return ``a if condition else b`` on integers, without a branch to mispredict."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the place of an integer's lowest bit that is set, or 64 if none is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), emit


@intrinsic
def float_bits(typing: Any, number: Any) -> Any:
    """Return the bits of a float32 as an integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sext(builder.bitcast(values[0], ir.IntType(32)), ir.IntType(64))

    return types.int64(types.float32), emit


@intrinsic
def bits_float(typing: Any, bits: Any) -> Any:
    """Return the float32 whose bits are the low half of an integer."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.trunc(values[0], ir.IntType(32)), ir.FloatType())

    return types.float32(types.int64), emit


@intrinsic
def integers_in(typing: Any, array: Any) -> Any:
    """Return a pointer to an array's memory as int64, which compiles far quicker than a view."""
    pointer = types.CPointer(types.int64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, context.get_value_type(pointer))

    return pointer(array), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing ``array[index]`` into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.none(array, types.intp), emit
