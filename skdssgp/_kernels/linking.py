"""Compiling a kernel and all the functions that it calls as one LLVM module.

Left to itself, numba optimises each function and makes machine code of it, and then does both again
inside each caller, and inside each of their callers. That was half of the time of a first fit.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags, compile_extra
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable


class _Source(JITCodeLibrary):
    """Collects the LLVM code of an inner function and the libraries it needs, and compiles none."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules, self.needed = list[Any](), list[Any]()

    def add_ir_module(self, ir_module: Any) -> None:
        self.modules.append(ir_module)

    def add_linking_library(self, library: Any) -> None:
        self.needed.append(library)


class _Kernel(JITCodeLibrary):
    """The library of a function that Python calls, which takes in the code of each `_Source`."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.sources = list[_Source]()

    def add_linking_library(self, library: Any) -> None:
        if not isinstance(library, _Source):
            super().add_linking_library(library)
        elif library not in self.sources:
            self.sources.append(library)
            for module in library.modules:
                self.add_ir_module(module)
            for needed in library.needed:
                self.add_linking_library(needed)

    def finalize(self) -> None:
        # LLVM discards an internal function once it is inlined, and drops its unused arguments.
        for module in (module for source in self.sources for module in source.modules):
            for function in module.functions:
                if not function.is_declaration and not function.linkage:
                    self.get_function(function.name).linkage = "internal"
        super().finalize()


class KernelCompiler(Compiler):
    """numba's own pipeline, for a function that may call those of `link_into_callers`."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Kernel(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def link_into_callers(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Let kernels call a function, which is translated once for each set of argument types."""

    @cache
    def translated(argument_types: tuple[Any, ...]) -> Any:
        flags, typing, target = Flags(), cpu_target.typing_context, cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        library = _Source(target.codegen(), function.__qualname__)
        return compile_extra(typing, target, function, argument_types, None, flags, {}, library)

    def signature_of(*argument_types: Any) -> Any:
        return translated(tuple(map(types.unliteral, argument_types))).signature

    # numba binds a call's arguments by the signature of this function.
    signature_of.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: signature_of)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = translated(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    return function
