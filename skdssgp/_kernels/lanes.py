"""`Lanes`: one number for each of 64 rows, as a value that kernels add, multiply and compare.

It is a plain LLVM vector, which the compiler splits into whatever the processor has (AVX-512,
AVX2, SSE or NEON). Scalars mixed into an expression stand for the same number in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .compiler import intrinsic

WIDTH = 64
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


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
        return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), [0] * WIDTH)

    pairs = zip(kinds, values, strict=True)
    return [value if isinstance(kind, Lanes) else repeat(kind, value) for kind, value in pairs]


def _define(function: Callable[..., Any], emit: Callable[..., Any], result: Any = None) -> None:
    """Give a two-argument function its meaning when either argument is `Lanes`."""

    @type_callable(function)
    def _type(context: Any) -> Any:
        return lambda a, b: _common(a, b) and (result or _common(a, b))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_broadcast(context, builder, signature.args, values))

    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


def maximum(a: Any, b: Any) -> Any:
    """Return the larger in each lane; ``b`` where either is NaN."""


def minimum(a: Any, b: Any) -> Any:
    """Return the smaller in each lane; ``b`` where either is NaN."""


_MASK = Lanes(types.boolean)
_define(operator.add, lambda build, a, b: build.fadd(a, b))
_define(operator.sub, lambda build, a, b: build.fsub(a, b))
_define(operator.mul, lambda build, a, b: build.fmul(a, b))
_define(operator.truediv, lambda build, a, b: build.fdiv(a, b))
_define(operator.gt, lambda build, a, b: build.fcmp_ordered(">", a, b), _MASK)
_define(operator.eq, lambda build, a, b: build.fcmp_ordered("==", a, b), _MASK)
_define(maximum, lambda build, a, b: build.select(build.fcmp_ordered(">", a, b), a, b))
_define(minimum, lambda build, a, b: build.select(build.fcmp_ordered("<", a, b), a, b))


def _call(builder: Any, name: str, lanes: Any, vectors: list[Any]) -> Any:
    kind = ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    full_name = f"llvm.{name}.v{WIDTH}f{lanes.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), vectors)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    vector = context.get_value_type(Lanes(array.dtype))
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Return ``array[start : start + WIDTH]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """Set ``array[start : start + WIDTH] = value``, narrowed to the array's precision."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        lanes = Lanes(array.dtype)
        (vector,) = _broadcast(context, builder, signature.args[2:], values[2:], lanes)
        builder.store(builder.fptrunc(vector, context.get_value_type(lanes)), address, align=4)

    return types.none(array, types.intp, value), emit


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


@intrinsic
def total(typing: Any, a: Any) -> Any:
    """Return the sum of the lanes, added pairwise in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            low = _shuffle(builder, vector, list(range(half)))
            vector = builder.fadd(low, _shuffle(builder, vector, list(range(half, 2 * half))))
        scalar = builder.extract_element(vector, _INDEX(0))
        return context.cast(builder, scalar, a.dtype, types.float64)

    return types.float64(a), emit
