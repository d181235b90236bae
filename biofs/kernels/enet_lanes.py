"""Sixteen float32 values as one value in numba code.

The engine's loops are about a hundred elements long. At that length an automatically vectorised loop spends most of
its time in overlap checks and remainders, so the engine pads its arrays to whole blocks and names its vectors itself.
LLVM splits them to fit any processor. Lanes take `+ - * < > !=` and `abs`, and a number stands for sixteen copies.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from biofs.base.types import Floats
from biofs.kernels.linking import allocating_kernel, kernel

LANES = 16
Lanes: TypeAlias = Any

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


@kernel
def padded(length: int) -> int:
    """Round up to whole blocks of lanes."""
    return (length + LANES - 1) // LANES * LANES


@kernel
def copy(source: Floats, out: Floats) -> None:
    """Copy a padded vector to the start of `out`."""
    for i in range(0, len(source), LANES):
        store(out, i, load(source, i))


@allocating_kernel
def aligned_zeros(height: int, width: int) -> Floats:
    """A float32 table whose rows are padded to whole blocks, each block within one cache line."""
    size = height * padded(width)
    buffer = np.zeros(size + LANES, np.float32)
    start = -(np.int64(buffer.ctypes.data) // 4) % LANES
    return buffer[start : start + size].reshape((height, padded(width)))


class _Vector(types.Type):
    def __init__(self, name: str, layout: ir.VectorType) -> None:
        super().__init__(name)
        self.layout = layout


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.layout)  # type: ignore[no-untyped-call]


_lanes, _mask = _Vector("Lanes", _FLOATS), _Vector("LaneMask", _FLAGS)


def _shuffle(builder: Any, vector: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), positions))


def _operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Repeat a number in every lane; pass a vector on."""
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(_FLOATS(ir.Undefined), number, cgutils.int32_t(0)), [0] * LANES)


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Point at the block of an array (the first value) that starts at an index (the second)."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    index = context.cast(
        builder, values[1], kinds[1], types.UniTuple(types.intp, 2) if kinds[0].ndim > 1 else types.intp
    )
    indices = cgutils.unpack_tuple(builder, index) if kinds[0].ndim > 1 else [index]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kinds[0], array, indices), _FLOATS.as_pointer())


def _define(function: Any, typer: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """Give `function` a meaning in numba code: `typer` names its result, and `emit` writes its LLVM instructions."""
    type_callable(function)(lambda _: typer)
    shared = getattr(function, "__module__", "") != __name__  # numbers keep their own operators
    arity = typer.__code__.co_argcount
    patterns = [(_Vector,), (_Vector, types.Any), (types.Number, _Vector)] if shared else [(types.Any,) * arity]
    for pattern in patterns:
        if len(pattern) == arity:
            lower_builtin(function, *pattern)(emit)


def _lanewise(function: Any, typer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_operand(context, builder, *pair) for pair in zip(signature.args, values, strict=True)))

    _define(function, typer, lower)


def _binary(function: Any, result: _Vector, emit: Callable[..., Any]) -> None:
    _lanewise(function, lambda left, right: result if _lanes in (left, right) else None, emit)


def load(array: Floats, index: int | tuple[int, int]) -> Lanes:
    """The block of a C-ordered float32 array that starts at `index`."""


def store(array: Floats, index: int | tuple[int, int], block: Lanes) -> None:
    """Write a block, or one number sixteen times."""


def repeat(number: Any) -> Lanes:
    """One number in every lane."""


def where(mask: Lanes, chosen: Lanes, other: Lanes) -> Lanes:
    """As `np.where`."""


def total(block: Lanes) -> Any:
    """The sum of the lanes, in a fixed order."""


def any_lane(mask: Lanes) -> Any:
    """Whether a comparison held in any lane."""


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature.args, values), align=4)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    block = _operand(context, builder, signature.args[2], values[2])
    builder.store(block, _address(context, builder, signature.args, values), align=4)
    return context.get_dummy_value()


def _total(builder: Any, block: Any) -> Any:
    while (count := block.type.count) > 1:
        halves = list(range(count // 2)), list(range(count // 2, count))
        block = builder.fadd(*(_shuffle(builder, block, half) for half in halves))
    return builder.extract_element(block, cgutils.int32_t(0))


def _abs(builder: Any, block: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f32"), [block])


def _any(builder: Any, mask: Any) -> Any:
    return cgutils.is_not_null(builder, builder.bitcast(mask, ir.IntType(LANES)))


_define(load, lambda array, index: _lanes, _load)
_define(store, lambda array, index, block: types.none, _store)
_lanewise(repeat, lambda number: _lanes, lambda builder, block: block)
_lanewise(where, lambda mask, chosen, other: _lanes, ir.IRBuilder.select)
_lanewise(total, lambda block: types.float32, _total)
_lanewise(any_lane, lambda mask: types.boolean, _any)
_lanewise(abs, lambda block: _lanes if block == _lanes else None, _abs)
for _add in (operator.add, operator.iadd):
    _binary(_add, _lanes, lambda builder, left, right: builder.fadd(left, right, flags=["contract"]))
_binary(operator.sub, _lanes, lambda builder, left, right: builder.fsub(left, right, flags=["contract"]))
_binary(operator.mul, _lanes, lambda builder, left, right: builder.fmul(left, right, flags=["contract"]))
_binary(operator.lt, _mask, lambda builder, left, right: builder.fcmp_ordered("<", left, right))
_binary(operator.gt, _mask, lambda builder, left, right: builder.fcmp_ordered(">", left, right))
_binary(operator.ne, _mask, lambda builder, left, right: builder.fcmp_unordered("!=", left, right))
