"""Scalar operations that numba has no cheap spelling for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compiler import intrinsic
from .lanes import instruction


@instruction(lambda condition, a, b: types.int64(types.boolean, types.int64, types.int64))
def choose(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return ``a if condition else b`` on integers, without a branch to mispredict."""
    chosen = builder.select(condition, a, b)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@instruction(lambda condition: types.int64(types.boolean))
def one_if(builder: Any, condition: Any) -> Any:
    """Return 1 if a condition holds and else 0, without a branch."""
    return builder.zext(condition, ir.IntType(64))


@instruction(lambda bits: types.int64(types.int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    """Return the place of an integer's lowest bit that is set, or 64 if none is."""
    return builder.cttz(bits, cgutils.false_bit)


@instruction(lambda number: types.int64(types.float32))
def float_bits(builder: Any, number: Any) -> Any:
    """Return the bits of a float32 as an integer."""
    return builder.sext(builder.bitcast(number, ir.IntType(32)), ir.IntType(64))


@instruction(lambda bits: types.float32(types.int64))
def bits_float(builder: Any, bits: Any) -> Any:
    """Return the float32 whose bits are the low half of an integer."""
    return builder.bitcast(builder.trunc(bits, ir.IntType(32)), ir.FloatType())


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
        # The flags ask for a read, into the second level of the cache, of data.
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.none(array, types.intp), emit
