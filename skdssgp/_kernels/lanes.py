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

from .compiler import inlined, intrinsic

# The rows in a tile.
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


def _common(*kinds: Any) -> Any:
    """Return the last of the types that is `Lanes`, or None."""
    return next((kind for kind in reversed(kinds) if isinstance(kind, Lanes)), None)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    """Return a vector as it is, or a scalar repeated in every lane."""
    if isinstance(kind, Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * lanes.width)


def _lowering(emit: Callable[..., Any]) -> Any:
    """Return numba's form of ``emit(builder, *values)``. Beside lanes, scalars become vectors."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if lanes := _common(*signature.args):
            pairs = zip(values, signature.args, strict=True)
            values = [_as_vector(context, builder, value, kind, lanes) for value, kind in pairs]
        return emit(builder, *values)

    return lower


def instruction(typer: Callable[..., Any]) -> Any:
    """Let kernels call a function that emits LLVM code, without its first argument, the builder.

    ``typer`` is given the types of the arguments, and returns that of the result or a signature.
    """

    def define(emit: Callable[..., Any]) -> Any:
        type_callable(emit)(lambda _: typer)
        lower_builtin(emit, types.VarArg(types.Any))(_lowering(emit))
        return emit

    return define


def _define_operator(function: Any, emit: Callable[..., Any], typer: Any = _common) -> None:
    """Give one of Python's operators its meaning when either operand is `Lanes`."""
    type_callable(function)(lambda _: typer)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(_lowering(emit))


def _mask_type(a: Any, b: Any) -> Lanes | None:
    lanes = _common(a, b)
    return lanes and Lanes(types.boolean, lanes.width)


def _is_greater(builder: Any, a: Any, b: Any) -> Any:
    compare = builder.icmp_signed if isinstance(a.type, ir.IntType) else builder.fcmp_ordered
    return compare(">", a, b)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.iadd, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.isub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.imul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.gt, _is_greater, _mask_type)
_define_operator(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), _mask_type)


def _extreme_type(a: Any, b: Any) -> Any:
    """Type `maximum` and `minimum`. They take scalars too, as numba's own are slow to compile."""
    are_whole = isinstance(a, types.Integer) and isinstance(b, types.Integer)
    scalar = types.int64 if are_whole else types.float64
    return _common(a, b) or scalar(scalar, scalar)


@instruction(_extreme_type)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger in each lane; ``b`` where either is NaN."""
    return builder.select(_is_greater(builder, a, b), a, b)


@instruction(_extreme_type)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    """Return the smaller in each lane; ``b`` where either is NaN."""
    return builder.select(_is_greater(builder, b, a), a, b)


@inlined
def clip(x: Any, low: float, high: float) -> Any:
    """Return lanes or a scalar within two limits. NaN stays NaN."""
    return maximum(low, minimum(high, x))


@inlined
def count_tiles(n_rows: int) -> int:
    """Return the number of tiles that hold so many rows."""
    return (n_rows + WIDTH - 1) // WIDTH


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


# Each returns so many items of an array from a start on, as ``array[start : start + WIDTH]`` does.
load = _loader(WIDTH)
load_half = _loader(HALF)
load_narrow = _loader(NARROW)
load_batch = _loader(BATCH)


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Store the lanes from ``array[start]`` on, in the array's precision. A scalar fills a tile."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = Lanes(array.dtype, getattr(value, "width", WIDTH))
        address = _address(context, builder, signature, values, lanes.width)
        vector = _as_vector(context, builder, values[2], value, lanes)
        builder.store(builder.fptrunc(vector, context.get_value_type(lanes)), address, align=4)

    return types.none(array, _index_type(start), value), emit


@instruction(lambda mask, a, b: _common(a, b))
def where(builder: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return ``a`` in the lanes where a comparison holds, and ``b`` in the others."""
    return builder.select(mask, a, b)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    """Call one of LLVM's own functions on vectors of one type."""
    kind = vectors[0].type
    function_type = ir.FunctionType(kind, [kind] * len(vectors))
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, vectors)


@instruction(lambda a, b, c: _common(a, b, c))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``, in one instruction where the processor has it."""
    return _call(builder, "fmuladd", a, b, c)


@instruction(lambda a: a)
def absolute(builder: Any, a: Any) -> Any:
    return _call(builder, "fabs", a)


@instruction(lambda a: a)
def square_root(builder: Any, a: Any) -> Any:
    return _call(builder, "sqrt", a)


def _reduce(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Combine the halves of a vector until one lane is left, and return that as a float64."""
    while half := vector.type.count // 2:
        low = _shuffle(builder, vector, list(range(half)))
        high = _shuffle(builder, vector, list(range(half, 2 * half)))
        vector = combine(builder, low, high)
    return builder.fpext(builder.extract_element(vector, _INDEX(0)), ir.DoubleType())


@instruction(lambda a: types.float64)
def total(builder: Any, a: Any) -> Any:
    """Return the sum of the lanes, added pairwise in a fixed order."""
    return _reduce(builder, a, ir.IRBuilder.fadd)


@instruction(lambda a: types.float64)
def largest(builder: Any, a: Any) -> Any:
    """Return the largest lane."""
    return _reduce(builder, a, maximum)


@instruction(lambda mask: types.int64)
def as_bits(builder: Any, mask: Any) -> Any:
    """Return a comparison as an integer, with a bit for each lane."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@instruction(lambda mask: types.int64)
def count(builder: Any, mask: Any) -> Any:
    """Return the number of lanes in which a comparison holds."""
    return builder.ctpop(as_bits(builder, mask))


def _float_format(floats: Any) -> tuple[Any, Any]:
    """Return the bias of the exponent and the bits of the mantissa, as vectors of integers."""
    info = np.finfo(np.float32 if floats.element == ir.FloatType() else np.float64)
    integers = ir.VectorType(ir.IntType(info.bits), floats.count)
    return integers([info.maxexp - 1] * floats.count), integers([info.nmant] * floats.count)


@instruction(lambda a: types.UniTuple(a, 2))
def split_float(builder: Any, a: Any) -> Any:
    """Return ``m`` from 1 to 2 and a whole ``e`` with ``a = m * 2 ** e``, for positive ``a``."""
    bias, shift = _float_format(a.type)
    bits = builder.bitcast(a, bias.type)
    exponent = builder.sub(builder.lshr(bits, shift), bias)
    mantissa = builder.sub(bits, builder.shl(exponent, shift))
    parts = builder.bitcast(mantissa, a.type), builder.sitofp(exponent, a.type)
    return cgutils.pack_array(builder, parts)


@instruction(lambda a: a)
def power_of_two(builder: Any, a: Any) -> Any:
    """Return ``2 ** a``, for a whole ``a`` that gives a normal number."""
    bias, shift = _float_format(a.type)
    exponent = builder.add(builder.fptosi(a, bias.type), bias)
    return builder.bitcast(builder.shl(exponent, shift), a.type)
