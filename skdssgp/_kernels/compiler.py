"""The decorators that compile kernels, each on its first call."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba.extending

from .interrupts import deferring_interrupts
from .linking import FOR_SIZE, KernelCompiler, link_into_callers

# Kernels never allocate, so they run without reference counting. Fast-math stays off: it would
# remove the NaN guards and reorder the model's arithmetic.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_INNER_OPTIONS = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True}

_PACKAGE = Path(__file__).parent.parent
# An install without sources has none of these files, and numba then keeps no cache either.
# Kernels are compiled with the constants that they import, so those modules count too.
_PATTERNS = "_kernels/*.py", "_model/operators.py", "_model/program.py", "_utils/floats.py"
_SOURCES = [path for pattern in _PATTERNS for path in sorted(_PACKAGE.glob(pattern))]
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]
_njit: Any = numba.njit

# Marks a function that returns a signature and an emitter of LLVM code. Kernels call it without
# its first argument.
intrinsic: Any = numba.extending.intrinsic


@contextmanager
def _without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would go through the compiler's objects many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only other kernels call."""
    return link_into_callers(function, _INNER_OPTIONS, FOR_SIZE)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile an inner function into its callers, where a call would cost more than its work."""
    return link_into_callers(function, _INNER_OPTIONS, ["alwaysinline"])


def vectorised(function: Callable[..., Any]) -> Any:
    """Compile an inner function whose plain loops are worth unrolling and vectorising."""
    return link_into_callers(function, _INNER_OPTIONS, ["noinline"])


def in_kernels(kernel: Any) -> Any:
    """Return an `entry` as an inner function, so that a caller does not compile it twice."""
    return inner(kernel.py_func)


def entry(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, cached on disk where a folder is writable."""
    # numba names the cache after the function and misses edits to callees in other files.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        kernel = _njit(cache=bool(_SOURCES), pipeline_class=KernelCompiler, **_OPTIONS)(function)
    except RuntimeError:
        kernel = _njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    # Both context managers serve as decorators here.
    kernel.compile = _without_collections()(deferring_interrupts()(kernel.compile))
    return kernel
