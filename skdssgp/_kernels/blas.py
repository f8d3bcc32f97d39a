"""Calls from kernels to SciPy's BLAS and LAPACK, which take no time to compile."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from .compiler import intrinsic

# Fortran's options for a matrix: as it is, transposed, and its lower triangle.
PLAIN, TRANSPOSED, LOWER = b"NTL"
_PREFIXES = {types.float32: "s", types.float64: "d"}


def _routine(library: str, name: str) -> Any:
    """Return a routine that takes a tuple of Fortran's arguments, in the precision of its arrays.

    An array stands for two arguments: its data, and the step from one row or item to the next. So
    Fortran sees a matrix transposed. A routine of LAPACK returns its status, which is 0 on success.
    """
    for prefix in _PREFIXES.values():
        # Cached code finds a routine by its name, as the address differs between processes.
        address = get_cython_function_address(f"scipy.linalg.cython_{library}", prefix + name)
        binding.add_symbol(f"skdssgp_{prefix}{name}", address)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kinds = signature.args[0]
        pointers = list[Any]()
        dtype = next(kind.dtype for kind in kinds if isinstance(kind, types.Array))
        for kind, value in zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                pointers.append(array.data)
                scalar = builder.sdiv(builder.extract_value(array.strides, 0), array.itemsize)
            else:
                wanted = dtype if isinstance(kind, types.Float) else types.int64
                scalar = context.cast(builder, value, kind, wanted)
            pointers.append(cgutils.alloca_once_value(builder, scalar))
        status = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        if library == "lapack":
            pointers.append(status)
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers]),
            f"skdssgp_{_PREFIXES[dtype]}{name}",
        )
        builder.call(function, pointers)
        return builder.load(status)

    return intrinsic(lambda typing, arguments: (types.int64(arguments), emit))


gemm = _routine("blas", "gemm")
gemv = _routine("blas", "gemv")
potrf = _routine("lapack", "potrf")
potri = _routine("lapack", "potri")
