"""The decorators of kernels: Python calls an entry, and the others are compiled into the entries that use them.

numba's own helpers are optimised and turned into machine code once alone, and again within each of their callers, and
anew for each literal argument and each caller's options. These are translated once, and finished only in an entry.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.core import compiler, targetconfig
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])


def entry_kernel(function: Function) -> Function:
    """Compile a function that Python calls. It frees the GIL, and is kept on disk."""
    options: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "no_rewrites": True}
    return cast(Function, njit(cache=True, nogil=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function into the kernels that call it, by position. It cannot allocate, and counts no references."""
    return _linked(function, _nrt=False, forceinline=False)


def inline_kernel(function: Function) -> Function:
    """As `kernel`, for a function so brief that passing its arrays would cost more than its work."""
    return _linked(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """As `kernel`, for a function that makes arrays."""
    return _linked(function, _nrt=True, forceinline=False)


class _Unfinished(JITCodeLibrary):
    """LLVM code that only ever runs as a part of another library."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _linked(function: Function, **options: bool) -> Function:
    @cache
    def translated(kinds: tuple[Any, ...], fastmath: frozenset[str]) -> Any:
        flags, target = cast(Any, compiler.Flags()), cpu_target.target_context
        common = {"nopython": True, "error_model": "numpy", "no_rewrites": True, "fastmath": set(fastmath)}
        cpu_target.options.parse_as_flags(flags, common | options)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Unfinished(target.codegen(), function.__name__)  # type: ignore[no-untyped-call]
        return compiler.compile_extra(target.typing_context, target, function, kinds, None, flags, {}, library)

    def for_caller(kinds: tuple[Any, ...]) -> Any:
        return translated(
            tuple(map(types.unliteral, kinds)), frozenset(targetconfig.ConfigStack().top().fastmath.flags)
        )

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else for_caller(kinds).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = for_caller(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function
