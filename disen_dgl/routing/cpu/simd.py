"""Explicit SIMD for Numba, whose auto-vectoriser leaves routing's short loops scalar.

A value is a run of 8-lane float32 vectors that LLVM keeps in registers, on any
processor. Arithmetic repeats the shorter operand, and a scalar, to the longer's length.
A run's length must be known when compiling, so it is given as the length of a tuple.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Run: TypeAlias = Any  # a value of type `Vectors` in compiled code
Length: TypeAlias = tuple[int, ...]

LANES = 8
ONE: Length = (0,)
FOUR: Length = (0,) * 4
EIGHT: Length = (0,) * 8

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
# Fusing multiply and add is allowed, reordering is not: `exp2` relies on that.
_FLAGS = ("contract",)
# 2**x on [-0.5, 0.5], highest power first, to a relative 1.6e-7.
_EXP2_POLYNOMIAL = (0.0013276472, 0.009675542, 0.05550713, 0.2402212, 0.69314694, 1.0000001)


class Vectors(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"disen_dgl.Vectors({count})")


@register_model(Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.count * LANES))


def _shuffle(builder: Any, first: Any, lanes: Iterable[int], second: Any = None) -> Any:
    picks = list(lanes)
    mask = ir.Constant(ir.VectorType(_INT, len(picks)), picks)
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _split(builder: Any, run: Any) -> list[Any]:
    starts = range(0, run.type.count, LANES)
    return [_shuffle(builder, run, range(start, start + LANES)) for start in starts]


def _repeat(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if not isinstance(kind, Vectors):
        scalar = context.cast(builder, value, kind, types.float32)
        value = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), scalar, _INT(0))
    return _shuffle(builder, value, (lane % value.type.count for lane in range(lanes)))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Where ``array[offset]`` lies, for a call that starts with those two arguments."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), pointee.as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    """The larger of two, and ``right`` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _add(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right, flags=_FLAGS)


def _multiply(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right, flags=_FLAGS)


def _define_binary(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    def typer(left: Any, right: Any) -> Vectors | None:
        runs = [kind for kind in (left, right) if isinstance(kind, Vectors)]
        return max(runs, key=lambda kind: kind.count, default=None)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = signature.return_type.count * LANES
        operands = zip(args, signature.args, strict=True)
        return emit(builder, *(_repeat(context, builder, *each, lanes) for each in operands))

    type_callable(function)(lambda _: typer)
    for kinds in ((Vectors, Vectors), (Vectors, types.Number), (types.Number, Vectors)):
        lower_builtin(function, *kinds)(lower)


def maximum(left: Run, right: Run) -> Run:
    """The larger value in each lane."""
    raise TypeError("maximum exists in compiled code only")


_define_binary(maximum, _larger)
_define_binary(operator.add, _add)
_define_binary(operator.mul, _multiply)
_define_binary(operator.sub, lambda builder, left, right: builder.fsub(left, right, flags=_FLAGS))
_define_binary(operator.truediv, lambda builder, left, right: builder.fdiv(left, right))


@intrinsic
def zeros(_: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vectors(len(length))(length), emit


@intrinsic
def load(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """Vectors from a contiguous float32 array, at a flat offset. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        run = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, args, run), align=4)

    return Vectors(len(length))(array, offset, length), emit


@intrinsic
def load_spread(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """Consecutive floats, each filling a vector of its own."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalars = ir.VectorType(_FLOAT, len(length))
        values = builder.load(_address(context, builder, signature, args, scalars), align=4)
        return _shuffle(builder, values, (lane // LANES for lane in range(len(length) * LANES)))

    return Vectors(len(length))(array, offset, length), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, run: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=4)
        return context.get_dummy_value()

    return types.none(array, offset, run), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(2), _INT(1)])  # read data, into L2
        return context.get_dummy_value()

    return types.none(array, offset), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """One vector: the sum of the products of two runs' vectors, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(_split(builder, args[0]), _split(builder, args[1]), strict=True)
        terms = [_multiply(builder, *pair) for pair in pairs]
        chains = terms[:2]  # two chains of additions wait half as long as one
        for index, term in enumerate(terms[2:]):
            chains[index % 2] = _add(builder, term, chains[index % 2])
        return _add(builder, *chains)

    return Vectors(1)(left, right), emit


def _unary(emit: Callable[[Any, Any], Any]) -> Any:
    def typer(_: Any, run: Any) -> Any:
        return run(run), lambda context, builder, signature, args: emit(builder, args[0])

    typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
    return intrinsic(typer)


def _across_lanes(builder: Any, run: Any, combine: Any, distances: Iterable[int]) -> Any:
    for distance in distances:
        partners = (lane ^ distance for lane in range(run.type.count))
        run = combine(builder, run, _shuffle(builder, run, partners))
    return run


@_unary
def lane_sum(builder: Any, run: Any) -> Any:
    """Each vector's sum, in all of its lanes."""
    return _across_lanes(builder, run, _add, (4, 2, 1))


@_unary
def lane_max(builder: Any, run: Any) -> Any:
    """Each vector's largest value, in all of its lanes."""
    return _across_lanes(builder, run, _larger, (4, 2, 1))


@_unary
def add_halves(builder: Any, run: Any) -> Any:
    """The sum of each vector's two halves, in both of them."""
    return _across_lanes(builder, run, _add, (4,))


@_unary
def sqrt(builder: Any, run: Any) -> Any:
    kind = ir.FunctionType(run.type, [run.type])
    name = f"llvm.sqrt.v{run.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [run])


@_unary
def exp2(builder: Any, run: Any) -> Any:
    """``2 ** run``, for values between -125 and 125."""
    integers = ir.VectorType(_INT, run.type.count)
    rounder = run.type(1.5 * 2**23)  # adding this leaves the nearest integer in the low bits
    rounded = builder.fadd(run, rounder)
    fraction = builder.fsub(run, builder.fsub(rounded, rounder))
    power = run.type(_EXP2_POLYNOMIAL[0])
    for coefficient in _EXP2_POLYNOMIAL[1:]:
        power = _add(builder, _multiply(builder, power, fraction), run.type(coefficient))
    exponent = builder.shl(builder.bitcast(rounded, integers), integers(23))
    return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), run.type)


@intrinsic
def keep_above(_: Any, run: Any, test: Any, floor: Any) -> Any:
    """``run``, with zeros in the lanes where ``test <= floor``. A NaN test keeps its lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = args[0].type.count
        tests = _repeat(context, builder, args[1], test, lanes)
        kept = builder.fcmp_unordered(">", tests, _repeat(context, builder, args[2], floor, lanes))
        return builder.select(kept, args[0], args[0].type(None))

    return run(run, test, floor), emit


def _transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    # Single lanes, pairs, then halves: each of these patterns is one x86 instruction.
    for distance, low, step in (
        (1, (0, 8, 1, 9, 4, 12, 5, 13), 2),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), 2),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), 4),
    ):
        high = [lane + step for lane in low]
        pairs = [(vectors[row & ~distance], vectors[row | distance]) for row in range(LANES)]
        vectors = [
            _shuffle(builder, first, high if row & distance else low, second)
            for row, (first, second) in enumerate(pairs)
        ]
    return [vectors[row] for row in (0, 2, 1, 3, 4, 6, 5, 7)]


def _row_addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """``array[offset + starts[i]]`` for eight i, in a call that starts with those arguments."""
    base = _address(context, builder, signature, args, _FLOAT)
    starts = context.make_array(signature.args[2])(context, builder, args[2]).data
    offsets = [builder.load(builder.gep(starts, [_INT(row)])) for row in range(LANES)]
    vector = ir.VectorType(_FLOAT, LANES).as_pointer()
    return [builder.bitcast(builder.gep(base, [offset]), vector) for offset in offsets]


@intrinsic
def load_columns(_: Any, array: Any, offset: Any, starts: Any) -> Any:
    """The columns of the 8 x 8 matrix whose row i begins at ``offset + starts[i]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _row_addresses(context, builder, signature, args)
        runs = _transpose(builder, [builder.load(address, align=4) for address in addresses])
        while len(runs) > 1:
            lanes = range(2 * runs[0].type.count)
            pairs = zip(runs[::2], runs[1::2], strict=True)
            runs = [_shuffle(builder, first, lanes, second) for first, second in pairs]
        return runs[0]

    return Vectors(LANES)(array, offset, starts), emit


@intrinsic
def store_columns(_: Any, array: Any, offset: Any, starts: Any, columns: Any) -> Any:
    """The reverse of ``load_columns``. Where rows coincide, the first one wins."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _row_addresses(context, builder, signature, args)
        rows = _transpose(builder, _split(builder, args[3]))
        for row in reversed(range(LANES)):
            builder.store(rows[row], addresses[row], align=4)
        return context.get_dummy_value()

    return types.none(array, offset, starts, columns), emit
