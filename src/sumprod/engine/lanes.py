"""`Lanes`: one number for each row of a tile, held in vector registers.

Compiled code treats it as a number: `total + weight * load(values, unit)` works on a whole tile.
A comparison gives a mask, an integer with one bit a lane. LLVM maps the vectors onto whatever
registers the machine has, so nothing here names an instruction set.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

Lanes: TypeAlias = Any
TILE_BYTES = 256  # Eight AVX2 registers: enough independent sums to hide the latency of an FMA.


def n_lanes(dtype: DTypeLike) -> int:
    return TILE_BYTES // np.dtype(dtype).itemsize


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 8 * TILE_BYTES // dtype.bitwidth
        self.mantissa_bits, self.bias = (23, 127) if dtype.bitwidth == 32 else (52, 1023)
        self.numbers = ir.VectorType(
            ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.count
        )
        self.integers = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.numbers)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    if kind == lanes:
        return value
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(lanes.numbers(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _binary(function: Callable[..., Any], emit: Callable[..., Any], mask: bool = False) -> None:
    """Teach Numba `function` of two lanes, or of lanes and a number."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        def typer(a, b):  # type: ignore[no-untyped-def]
            lanes = a if isinstance(a, LanesType) else b
            if isinstance(lanes, LanesType):
                return types.uint64 if mask else lanes
            return None

        return typer

    @lower_builtin(function, LanesType, LanesType)
    @lower_builtin(function, LanesType, types.Number)
    @lower_builtin(function, types.Number, LanesType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = next(kind for kind in signature.args if isinstance(kind, LanesType))
        pairs = zip(values, signature.args, strict=True)
        result = emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))
        if mask:
            return builder.zext(builder.bitcast(result, ir.IntType(lanes.count)), ir.IntType(64))
        return result


def _arithmetic(name: str) -> Callable[..., Any]:
    # Fusing a multiply and an add is the only liberty taken: NaN and -inf carry meaning.
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def larger(a: Lanes, b: Lanes) -> Lanes:
    """Return the larger in each lane, and `b` where `a` is NaN."""


def smaller(a: Lanes, b: Lanes) -> Lanes:
    """Return the smaller in each lane, and `b` where `a` is NaN."""


for _name in ("add", "sub", "mul"):
    _binary(getattr(operator, _name), _arithmetic(f"f{_name}"))
    _binary(getattr(operator, f"i{_name}"), _arithmetic(f"f{_name}"))
_binary(operator.truediv, _arithmetic("fdiv"))
for _name, _sign in (("lt", "<"), ("gt", ">"), ("eq", "==")):
    _binary(getattr(operator, _name), _comparison(_sign), mask=True)
_binary(larger, _extreme(">"))
_binary(smaller, _extreme("<"))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, of: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, of.as_pointer()), [index], source_etype=of)


@intrinsic
def load(typing: Any, tiles: Any, row: Any) -> Any:
    """Return one row of a C-contiguous array whose last axis is the lanes."""
    lanes = LanesType(tiles.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, tiles, values[0], values[1], lanes.numbers)
        return builder.load(address, align=4, typ=lanes.numbers)

    return lanes(tiles, types.int64), emit


@intrinsic
def store(typing: Any, tiles: Any, row: Any, value: Any) -> Any:
    """Write lanes, or one number in every lane, to a row."""
    lanes = LanesType(tiles.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, tiles, values[0], values[1], lanes.numbers)
        builder.store(_spread(context, builder, values[2], value, lanes), address, align=4)

    return types.void(tiles, types.int64, value), emit


@intrinsic
def filled(typing: Any, tiles: Any, number: Any) -> Any:
    """Return `number` in every lane, in the precision of `tiles`."""
    lanes = LanesType(tiles.dtype)
    return lanes(tiles, number), lambda c, b, _, values: _spread(c, b, values[1], number, lanes)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` in the lanes of the mask and `other` elsewhere; one may be a number."""
    lanes = chosen if isinstance(chosen, LanesType) else other

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.trunc(values[0], ir.IntType(lanes.count))
        return builder.select(
            builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes.count)),
            _spread(context, builder, values[1], chosen, lanes),
            _spread(context, builder, values[2], other, lanes),
        )

    return lanes(types.uint64, chosen, other), emit


@intrinsic
def inner(typing: Any, a: Any, b: Any) -> Any:
    """Return the sum over lanes of a · b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def part(vector: Any, start: int, n: int) -> Any:
            chosen = ir.VectorType(ir.IntType(32), n)(list(range(start, start + n)))
            return builder.shuffle_vector(vector, vector, chosen)

        # Two chains of fused multiply-adds, a register wide each; then halves are added.
        n, chains = a.count // 4, None
        for start in range(0, a.count, n):
            term = _arithmetic("fmul")(builder, *(part(value, start, n) for value in values))
            chains = term if chains is None else _arithmetic("fadd")(builder, chains, term)
        while n := n // 2:
            chains = builder.fadd(part(chains, 0, n), part(chains, n, n))
        return builder.extract_element(chains, ir.IntType(32)(0))

    return a.dtype(a, b), emit


@intrinsic
def lane_count(typing: Any, tiles: Any) -> Any:
    """Return the number of lanes as a compile-time constant."""
    return types.int64(tiles), lambda *_: ir.IntType(64)(LanesType(tiles.dtype).count)


@intrinsic
def is_double(typing: Any, lanes: Any) -> Any:
    return types.boolean(lanes), lambda *_: ir.IntType(1)(lanes.dtype.bitwidth == 64)


@intrinsic
def first_lane(typing: Any, mask: Any) -> Any:
    return types.int64(types.uint64), lambda _, b, __, values: b.cttz(values[0], cgutils.true_bit)


@intrinsic
def square_root(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(lanes.numbers, [lanes.numbers])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return lanes(lanes), emit


@intrinsic
def rounded(typing: Any, lanes: Any) -> Any:
    """Return the nearest whole numbers, for values below a million."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shift = lanes.numbers([1.5 * 2.0**lanes.mantissa_bits] * lanes.count)
        return builder.fsub(builder.fadd(values[0], shift), shift)

    return lanes(lanes), emit


@intrinsic
def power_of_two(typing: Any, lanes: Any) -> Any:
    """Return 2ⁿ for whole n in the range of normal numbers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shift = lanes.numbers([2.0**lanes.mantissa_bits + lanes.bias] * lanes.count)
        bits = builder.bitcast(builder.fadd(values[0], shift), lanes.integers)
        places = lanes.integers([lanes.mantissa_bits] * lanes.count)
        return builder.bitcast(builder.shl(bits, places), lanes.numbers)

    return lanes(lanes), emit


@intrinsic
def exponent(typing: Any, lanes: Any) -> Any:
    """Return ⌊log₂ x⌋ for positive x."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = lanes.integers([lanes.mantissa_bits] * lanes.count)
        bits = builder.lshr(builder.bitcast(values[0], lanes.integers), places)
        whole = lanes.numbers([2.0**lanes.mantissa_bits] * lanes.count)
        bits = builder.or_(bits, builder.bitcast(whole, lanes.integers))
        shift = lanes.numbers([2.0**lanes.mantissa_bits + lanes.bias] * lanes.count)
        return builder.fsub(builder.bitcast(bits, lanes.numbers), shift)

    return lanes(lanes), emit
