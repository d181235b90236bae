"""BLAS's matrix product for kernels. numba's own takes long to compile, and cannot work on part of an array."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

_SYMBOL = "biofs_dgemm"  # a cached kernel can hold a name, but no address
binding.add_symbol(_SYMBOL, get_cython_function_address("scipy.linalg.cython_blas", "dgemm"))


def _add_products(_: Any, left: Any, right: Any, out: Any, shape: Any) -> Any:
    """For a `shape` of (a, b, n), add `left[:a, :n] @ right[:b, :n].T` to `out[:a, :b]`.

    The arrays hold float64, and the values of a row are adjacent.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def stored(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        def count(value: Any) -> Any:
            return stored(builder.trunc(value, cgutils.int32_t))

        def matrix(at: int, width: Any) -> tuple[Any, Any]:
            array = context.make_array(signature.args[at])(context, builder, values[at])
            stride = builder.sdiv(builder.extract_value(array.strides, 0), width.type(8))
            # An array of one row can have any stride.
            return array.data, count(builder.select(builder.icmp_signed(">", stride, width), stride, width))

        a, b, n = cgutils.unpack_tuple(builder, values[3])
        one, turns = stored(ir.DoubleType()(1)), [stored(cgutils.int8_t(ord(each))) for each in "TN"]
        # Fortran sees each array transposed.
        arguments = [*turns, count(b), count(a), count(n), one, *matrix(1, n), *matrix(0, n), one, *matrix(2, b)]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        with builder.if_then(cgutils.is_not_null(builder, builder.mul(builder.mul(a, b), n))):
            builder.call(cgutils.get_or_insert_function(builder.module, kind, _SYMBOL), arguments)
        return context.get_dummy_value()

    return types.none(left, right, out, types.UniTuple(types.intp, 3)), emit


add_products: Callable[..., None] = intrinsic(_add_products)
