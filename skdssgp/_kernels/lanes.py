"""`Lanes`: one number for each of 64 rows, as a value that kernels add, multiply and compare.

It is a plain LLVM vector, which the compiler splits into whatever the processor has (AVX-512,
AVX2, SSE or NEON). Scalars mixed into an expression stand for the same number in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiler import intrinsic

WIDTH = 64
# The width of `load_narrow`, for kernels whose lanes are not rows.
NARROW = WIDTH // 4
# The float64 lanes that leave AVX2 some registers to work with.
HALF = WIDTH // 2
# The entries of a sparse term that are listed or moved at a time.
BATCH = 8
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int = WIDTH) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(name=f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _common(*operands: Any) -> Lanes | None:
    return next((kind for kind in operands if isinstance(kind, Lanes)), None)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _broadcast(context: Any, builder: Any, kinds: Any, values: Any, lanes: Any = None) -> list[Any]:
    """Return the values as vectors, with each scalar repeated in every lane."""
    lanes = lanes or _common(*kinds)
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)

    def repeat(kind: Any, value: Any) -> Any:
        scalar = context.cast(builder, value, kind, lanes.dtype)
        return _shuffle(
            builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * lanes.width
        )

    pairs = zip(kinds, values, strict=True)
    return [value if isinstance(kind, Lanes) else repeat(kind, value) for kind, value in pairs]


def _define(function: Callable[..., Any], emit: Callable[..., Any], is_test: bool = False) -> None:
    """Give a two-argument function its meaning when either argument is `Lanes`."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            lanes = _common(a, b)
            return Lanes(types.boolean, lanes.width) if lanes and is_test else lanes

        return result

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_broadcast(context, builder, signature.args, values))

    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


def maximum(a: Any, b: Any) -> Any:
    """Return the larger in each lane; ``b`` where either is NaN."""


def minimum(a: Any, b: Any) -> Any:
    """Return the smaller in each lane; ``b`` where either is NaN."""


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_define(operator.add, lambda build, a, b: build.fadd(a, b))
_define(operator.sub, lambda build, a, b: build.fsub(a, b))
_define(operator.mul, lambda build, a, b: build.fmul(a, b))
_define(operator.truediv, lambda build, a, b: build.fdiv(a, b))
_define(operator.gt, lambda build, a, b: build.fcmp_ordered(">", a, b), is_test=True)
_define(operator.eq, lambda build, a, b: build.fcmp_ordered("==", a, b), is_test=True)
_define(maximum, _larger)
_define(minimum, lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b))


def _call(builder: Any, name: str, lanes: Any, vectors: list[Any]) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    full_name = f"llvm.{name}.v{lanes.width}f{lanes.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), vectors)


def _address(context: Any, builder: Any, signature: Any, values: Any, width: int) -> Any:
    """Return a pointer to lanes, given a tuple of indices or a place among all the items."""
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index, types.BaseTuple):
        indices = cgutils.unpack_tuple(builder, values[1])
        item = cgutils.get_item_pointer(context, builder, kind, array, indices)
    else:
        item = builder.gep(array.data, [values[1]])
    return builder.bitcast(item, context.get_value_type(Lanes(kind.dtype, width)).as_pointer())


def _index_type(start: Any) -> Any:
    return start if isinstance(start, types.BaseTuple) else types.intp


def _loader(width: int) -> Any:
    def load(typing: Any, array: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, width), align=4)

        return Lanes(array.dtype, width)(array, _index_type(start)), emit

    return intrinsic(load)


# Return ``array[start : start + WIDTH]``, and likewise `HALF`, `NARROW` and `BATCH` items.
load, load_half, load_narrow, load_batch = map(_loader, (WIDTH, HALF, NARROW, BATCH))


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Store the lanes from ``array[start]`` on, in the array's precision. A scalar fills a tile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = Lanes(array.dtype, getattr(value, "width", WIDTH))
        address = _address(context, builder, signature, values, lanes.width)
        (vector,) = _broadcast(context, builder, signature.args[2:], values[2:], lanes)
        builder.store(builder.fptrunc(vector, context.get_value_type(lanes)), address, align=4)

    return types.none(array, _index_type(start), value), emit


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            values[0], *_broadcast(context, builder, signature.args[1:], values[1:])
        )

    lanes: Any = _common(a, b)
    return lanes(mask, a, b), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, in one instruction where the processor has it."""
    lanes: Any = _common(a, b, c)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(
            builder, "fmuladd", lanes, _broadcast(context, builder, signature.args, values)
        )

    return lanes(a, b, c), emit


@intrinsic
def absolute(typing: Any, a: Any) -> Any:
    return a(a), lambda context, builder, signature, values: _call(builder, "fabs", a, list(values))


@intrinsic
def square_root(typing: Any, a: Any) -> Any:
    return a(a), lambda context, builder, signature, values: _call(builder, "sqrt", a, list(values))


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(typing: Any, a: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            vector = values[0]
            while (half := vector.type.count // 2) > 0:
                low = _shuffle(builder, vector, list(range(half)))
                high = _shuffle(builder, vector, list(range(half, 2 * half)))
                vector = combine(builder, low, high)
            scalar = builder.extract_element(vector, _INDEX(0))
            return context.cast(builder, scalar, a.dtype, types.float64)

        return types.float64(a), emit

    return intrinsic(reduce)


# Return the sum of the lanes, added pairwise in a fixed order; and the largest lane.
total, largest = _reduction(lambda build, a, b: build.fadd(a, b)), _reduction(_larger)


@intrinsic
def count(typing: Any, mask: Any) -> Any:
    """Return the number of lanes in which a comparison holds."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.zext(builder.ctpop(bits), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def as_bits(typing: Any, mask: Any) -> Any:
    """Return a comparison of a whole tile as an integer, with a bit for each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(WIDTH))

    return types.int64(mask), emit


@intrinsic
def split_float(typing: Any, a: Any) -> Any:
    """Return ``m`` from 1 to 2 and a whole ``e`` with ``a = m * 2 ** e``, for positive ``a``."""
    n_bits = a.dtype.bitwidth
    info = np.finfo(a.dtype.name)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = values[0].type
        integers = ir.VectorType(ir.IntType(n_bits), a.width)
        bits = builder.bitcast(values[0], integers)
        bias = int(info.maxexp) - 1

        def constant(value: int) -> Any:
            return ir.Constant(integers, [value] * a.width)

        exponent = builder.sub(builder.lshr(bits, constant(info.nmant)), constant(bias))
        mantissa = builder.sub(bits, builder.shl(exponent, constant(info.nmant)))
        parts = builder.bitcast(mantissa, floats), builder.sitofp(exponent, floats)
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(a, 2)(a), emit


@intrinsic
def power_of_two(typing: Any, a: Any) -> Any:
    """Return ``2 ** a``, for a whole ``a`` that gives a normal number."""
    n_bits = a.dtype.bitwidth
    info = np.finfo(a.dtype.name)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(n_bits), a.width)
        bias, shift = (
            ir.Constant(integers, [int(n)] * a.width) for n in (info.maxexp - 1, info.nmant)
        )
        exponent = builder.add(builder.fptosi(values[0], integers), bias)
        return builder.bitcast(builder.shl(exponent, shift), values[0].type)

    return a(a), emit
