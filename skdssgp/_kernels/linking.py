"""Compiling a kernel and all the functions that it calls as one LLVM module.

Left to itself, numba optimises each function and makes machine code of it, and then does both again
inside each caller, and inside each of their callers. That was half of the time of a first fit.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, Flags, compile_extra
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

# Optimising for size, LLVM neither unrolls nor vectorises loops, and takes far less time.
FOR_SIZE = ("optsize",)
# Kernels need only these of numba's passes. Without the rewrites, fields and tuples compile slowly.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _CodeCollector(JITCodeLibrary):
    """Collects the LLVM code of a function and the libraries that it needs, and compiles none.

    The function gets the LLVM ``attributes``.
    """

    def __init__(self, codegen: Any, name: str, attributes: Sequence[str]) -> None:
        super().__init__(codegen, name)
        self.attributes = attributes
        self.modules = list[Any]()
        self.needed = list[Any]()

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if not function.is_declaration:
                for attribute in self.attributes:
                    function.attributes.add(attribute)
        self.modules.append(binding.parse_assembly(str(ir_module)))

    def add_linking_library(self, library: Any) -> None:
        if library not in self.needed:
            self.needed.append(library)


class _Kernel(_CodeCollector):
    """The library of a function that Python calls. It takes in each `_CodeCollector`."""

    def finalize(self) -> None:
        whole, *wrappers = self.modules
        inner_names = list[str]()
        for module in wrappers:
            whole.link_in(module)
        # The list grows by what each source needs in turn.
        for library in self.needed:
            if not isinstance(library, _CodeCollector):
                JITCodeLibrary.add_linking_library(self, library)
                continue
            for module in library.modules:
                inner_names += [f.name for f in module.functions if not f.is_declaration]
                whole.link_in(module, preserve=True)
            for needed in library.needed:
                self.add_linking_library(needed)
        # LLVM discards an internal function once it is inlined, and drops its unused arguments.
        for name in inner_names:
            whole.get_function(name).linkage = "internal"
        self.add_llvm_module(whole)
        super().finalize()


class _LeanCompiler(CompilerBase):
    """A pipeline without the passes for features that kernels do not use."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for compiler_pass in _PASSES:
            passes.add_pass(compiler_pass)
        passes.finalize()
        return [passes]


class KernelCompiler(_LeanCompiler):
    """The pipeline for a function that Python calls."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _Kernel(self.state.targetctx.codegen(), func.__qualname__, FOR_SIZE)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def link_into_callers(
    function: Callable[..., Any], options: dict[str, Any], attributes: Sequence[str]
) -> Any:
    """Let kernels call a function, which is translated once for each set of argument types."""

    @cache
    def translated(argument_types: tuple[Any, ...]) -> Any:
        flags: Any = Flags()
        target = cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = True
        library = _CodeCollector(target.codegen(), function.__qualname__, attributes)
        return compile_extra(
            typingctx=cpu_target.typing_context,
            targetctx=target,
            func=function,
            args=argument_types,
            return_type=None,
            flags=flags,
            locals={},
            library=library,
            pipeline_class=_LeanCompiler,
        )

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
