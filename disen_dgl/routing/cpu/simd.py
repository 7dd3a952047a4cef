"""Explicit SIMD for Numba, whose auto-vectoriser leaves routing's short loops scalar.

A value is a *run* of 8-lane float32 vectors. A scalar or a single vector combines with each
vector of a longer run. A longer run is held in pairs of vectors, and LLVM gives each pair one
16-lane register, two of 8 lanes or four of 4, as the processor has them.
A run's length must be known when compiling, so it is given as the length of a tuple.
Offsets count elements of a contiguous array, and are not checked.
"""

import functools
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
CACHE_LINE = 16  # floats
ONE: Length = (0,)
FOUR: Length = (0,) * 4
EIGHT: Length = (0,) * 8

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _PAIR = ir.VectorType(_FLOAT, LANES), ir.VectorType(_FLOAT, 2 * LANES)
_HALF = ir.VectorType(_FLOAT, LANES // 2)
_LONGEST_CHAIN = 6  # of additions that each wait for the last
# 2**x on [-0.5, 0.5], highest power first, to a relative 1.6e-7.
_EXP2_POLYNOMIAL = (0.0013276472, 0.009675542, 0.05550713, 0.2402212, 0.69314694, 1.0000001)


class Vectors(types.Type):
    """A run of one vector, or of an even number. Its *pieces* are that vector, or its pairs."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.piece, self.pieces = (_VECTOR, 1) if count == 1 else (_PAIR, count // 2)
        super().__init__(f"disen_dgl.Vectors({count})")


@register_model(Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.piece, kind.pieces))


class _Call:
    """One call of an operation, while its instructions are being emitted."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args
        self.result = signature.return_type

    def pieces(self, index: int) -> list[Any]:
        pieces: list[Any] = cgutils.unpack_tuple(self.builder, self.args[index])
        return pieces

    def operand(self, index: int) -> list[Any]:
        """An argument's pieces. A scalar or a single vector is repeated to the result's length."""
        if self.kinds[index] == self.result:
            return self.pieces(index)
        is_vector = isinstance(self.kinds[index], Vectors)
        vector = (
            self.pieces(index)[0] if is_vector else self.spread(self.scalar(index, types.float32))
        )
        return self.paired([vector] * self.result.count)

    def paired(self, vectors: list[Any]) -> list[Any]:
        """The pieces of a run of these vectors."""
        pairs = zip(vectors[::2], vectors[1::2], strict=False)
        return [self.shuffle(*pair, range(2 * LANES)) for pair in pairs] or vectors

    def unpaired(self, pairs: list[Any]) -> list[Any]:
        halves = (range(LANES), range(LANES, 2 * LANES))
        return [self.shuffle(pair, pair, half) for pair in pairs for half in halves]

    def scalar(self, index: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.args[index], self.kinds[index], kind)

    def data(self, index: int) -> Any:
        array = self.context.make_array(self.kinds[index])
        return array(self.context, self.builder, self.args[index]).data

    def address(self, further: Any = 0, pointee: Any = _VECTOR) -> Any:
        """Of ``array[offset + further]``, in a call that starts with an array and an offset."""
        self.keep_rolled()
        start = self.builder.gep(self.data(0), [self.scalar(1, types.intp)], inbounds=True)
        address = cgutils.gep_inbounds(self.builder, start, further)
        return self.builder.bitcast(address, pointee.as_pointer())

    def keep_rolled(self) -> None:
        # Most of our loops run once or a few times, and unrolling only adds to their set-up.
        self.builder.function.attributes.add("optsize")

    def spread(self, scalar: Any) -> Any:
        vector = self.builder.insert_element(_VECTOR(None), scalar, _INT(0))
        return self.shuffle(vector, vector, [0] * LANES)

    def shuffle(self, first: Any, second: Any, lanes: Iterable[int]) -> Any:
        lanes = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))

    def llvm(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args)

    # Fusing a multiplication with an addition is allowed. Reordering is not: `exp2` needs that.
    def add(self, left: Any, right: Any) -> Any:
        return self.builder.fadd(left, right, flags=("contract",))

    def subtract(self, left: Any, right: Any) -> Any:
        return self.builder.fsub(left, right, flags=("contract",))

    def multiply(self, left: Any, right: Any) -> Any:
        return self.builder.fmul(left, right, flags=("contract",))

    def larger(self, left: Any, right: Any) -> Any:
        """The larger of two, and ``right`` where either is NaN."""
        return self.builder.select(self.builder.fcmp_ordered(">", left, right), left, right)


def _lowered(emit: Callable[[_Call], list[Any] | None]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = emit(_Call(context, builder, signature, args))
        return cgutils.pack_array(builder, vectors) if vectors else context.get_dummy_value()

    return lower


def _define_binary(function: Callable[..., Any], combine: Callable[[_Call, Any, Any], Any]) -> None:
    def typer(left: Any, right: Any) -> Vectors | None:
        runs = [kind for kind in (left, right) if isinstance(kind, Vectors)]
        return max(runs, key=lambda kind: kind.count, default=None)

    def emit(call: _Call) -> list[Any]:
        return [combine(call, *pair) for pair in zip(*map(call.operand, (0, 1)), strict=True)]

    type_callable(function)(lambda _: typer)
    for kinds in ((Vectors, Vectors), (Vectors, types.Number), (types.Number, Vectors)):
        lower_builtin(function, *kinds)(_lowered(emit))


def maximum(left: Run, right: Run) -> Run:
    """The larger value in each lane, and ``right`` where either is NaN."""
    raise TypeError("maximum exists in compiled code only")


_define_binary(maximum, _Call.larger)
_define_binary(operator.add, _Call.add)
_define_binary(operator.sub, _Call.subtract)
_define_binary(operator.mul, _Call.multiply)
_define_binary(operator.truediv, lambda call, left, right: call.builder.fdiv(left, right))


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Stop LLVM from unrolling the caller's loops. Any load or store here does that too."""
    return types.none(), _lowered(_Call.keep_rolled)


@intrinsic
def zeros(_: Any, length: Any) -> Any:
    run = Vectors(len(length))
    return run(length), _lowered(lambda call: [run.piece(None)] * run.pieces)


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """``array[offset]``, without Numba's handling of negative indices."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call = _Call(context, builder, signature, args)
        return builder.load(call.address(0, context.get_value_type(array.dtype)))

    return array.dtype(array, offset), lower


@intrinsic
def load(_: Any, array: Any, offset: Any, length: Any) -> Any:
    run = Vectors(len(length))

    def emit(call: _Call) -> list[Any]:
        addresses = (call.address(i * run.piece.count, run.piece) for i in range(run.pieces))
        return [call.builder.load(address, align=4) for address in addresses]

    return run(array, offset, length), _lowered(emit)


def _half(call: _Call) -> Any:
    return call.builder.load(call.address(0, _HALF), align=4)


@intrinsic
def load_spread(_: Any, array: Any, offset: Any) -> Any:
    """Four floats, each filling a vector of its own."""

    def emit(call: _Call) -> list[Any]:
        half = _half(call)
        return [call.shuffle(half, half, [i] * LANES + [i + 1] * LANES) for i in (0, 2)]

    return Vectors(len(FOUR))(array, offset), _lowered(emit)


@intrinsic
def load_half(_: Any, array: Any, offset: Any) -> Any:
    """Four floats, in both halves of a vector."""

    def emit(call: _Call) -> list[Any]:
        half = _half(call)
        return [call.shuffle(half, half, range(LANES))]

    return Vectors(1)(array, offset), _lowered(emit)


@intrinsic
def store_half(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(call: _Call) -> None:
        (whole,) = call.pieces(2)
        half = call.shuffle(whole, whole, range(_HALF.count))
        call.builder.store(half, call.address(0, _HALF), align=4)

    return types.none(array, offset, vector), _lowered(emit)


@intrinsic
def load_four(_: Any, array: Any, offset: Any, starts: Any) -> Any:
    """The vectors that begin at ``offset`` plus each of a tuple of four ``starts``."""

    def emit(call: _Call) -> list[Any]:
        return call.paired([call.builder.load(call.address(i), align=4) for i in call.pieces(2)])

    return Vectors(len(FOUR))(array, offset, starts), _lowered(emit)


@intrinsic
def store_four(_: Any, array: Any, offset: Any, starts: Any, run: Any) -> Any:
    """The reverse of ``load_four``. Where vectors overlap, the first one wins."""

    def emit(call: _Call) -> None:
        for start, vector in [*zip(call.pieces(2), call.unpaired(call.pieces(3)), strict=True)][
            ::-1
        ]:
            call.builder.store(vector, call.address(start), align=4)

    return types.none(array, offset, starts, run), _lowered(emit)


@intrinsic
def store(_: Any, array: Any, offset: Any, run: Any) -> Any:
    def emit(call: _Call) -> None:
        for index, piece in enumerate(call.pieces(2)):
            call.builder.store(piece, call.address(index * run.piece.count, run.piece), align=4)

    return types.none(array, offset, run), _lowered(emit)


def _mask(call: _Call) -> Any:
    return call.builder.fcmp_ordered("!=", call.pieces(2)[0], _VECTOR(None))


@intrinsic
def load_lanes(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """One vector. Where ``lanes`` is zero, so is the result, and memory is not touched."""

    def emit(call: _Call) -> list[Any]:
        arguments = (call.address(), _INT(4), _mask(call), _VECTOR(None))
        return [call.llvm(f"masked.load.v{LANES}f32.p0", _VECTOR, *arguments)]

    return Vectors(1)(array, offset, lanes), _lowered(emit)


@intrinsic
def store_lanes(_: Any, array: Any, offset: Any, lanes: Any, vector: Any) -> Any:
    """Store one vector, but for the places where ``lanes`` is zero."""

    def emit(call: _Call) -> None:
        arguments = (call.pieces(3)[0], call.address(), _INT(4), _mask(call))
        call.llvm(f"masked.store.v{LANES}f32.p0", ir.VoidType(), *arguments)

    return types.none(array, offset, lanes, vector), _lowered(emit)


@intrinsic
def prefetch(_: Any, array: Any, offset: Any, length: Any) -> Any:
    """Start to bring a run into the second-level cache."""

    def emit(call: _Call) -> None:
        for line in range(0, len(length) * LANES, CACHE_LINE):
            address = call.address(line, ir.IntType(8))
            call.llvm("prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.none(array, offset, length), _lowered(emit)


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    """One vector: the sum of the products of two runs' vectors, lane by lane."""

    def emit(call: _Call) -> list[Any]:
        terms = list(map(call.multiply, call.pieces(0), call.pieces(1)))
        count = 1 + (len(terms) > _LONGEST_CHAIN)
        chains = [functools.reduce(call.add, terms[first::count]) for first in range(count)]
        return [call.add(*call.unpaired([functools.reduce(call.add, chains)]))]

    return Vectors(1)(left, right), _lowered(emit)


@intrinsic
def folded_sums(_: Any, run: Any) -> Any:
    """Of four vectors: lane i has the sum of vector i's first half, and lane i + 4 of the rest."""

    def interleaved(call: _Call, left: Any, right: Any) -> Any:
        count = left.type.count
        low = [start + lane for start in range(0, count, 4) for lane in (0, count, 1, count + 1)]
        high = [lane + 2 for lane in low]
        return call.add(call.shuffle(left, right, low), call.shuffle(left, right, high))

    def emit(call: _Call) -> list[Any]:
        return [interleaved(call, *call.unpaired([interleaved(call, *call.pieces(0))]))]

    return Vectors(1)(run), _lowered(emit)


def _across_lanes(combine: Callable[[_Call, Any, Any], Any], *distances: int) -> Any:
    def emit(call: _Call) -> list[Any]:
        pieces = call.pieces(0)
        for distance in distances:
            partners = [lane ^ distance for lane in range(call.result.piece.count)]
            pieces = [combine(call, each, call.shuffle(each, each, partners)) for each in pieces]
        return pieces

    return _lowered(emit)


@intrinsic
def lane_sum(_: Any, run: Any) -> Any:
    """Each vector's sum, in all of its lanes."""
    return run(run), _across_lanes(_Call.add, 4, 2, 1)


@intrinsic
def lane_max(_: Any, run: Any) -> Any:
    """Each vector's largest value, in all of its lanes."""
    return run(run), _across_lanes(_Call.larger, 4, 2, 1)


@intrinsic
def add_halves(_: Any, run: Any) -> Any:
    """The sum of each vector's two halves, in both of them."""
    return run(run), _across_lanes(_Call.add, 4)


@intrinsic
def reciprocal(_: Any, run: Any) -> Any:
    """``1 / run`` to 22 bits, by an estimate where that is faster. It must be finite, not 0."""

    def emit(call: _Call) -> list[Any]:
        flags = ("arcp", "ninf", "contract")
        return [call.builder.fdiv(run.piece(1), each, flags=flags) for each in call.pieces(0)]

    return run(run), _lowered(emit)


@intrinsic
def sqrt(_: Any, run: Any) -> Any:
    def emit(call: _Call) -> list[Any]:
        return [
            call.llvm(f"sqrt.v{run.piece.count}f32", run.piece, each) for each in call.pieces(0)
        ]

    return run(run), _lowered(emit)


@intrinsic
def exp2(_: Any, run: Any) -> Any:
    """``2 ** run``, for values between -125 and 125."""

    def emit(call: _Call) -> list[Any]:
        builder, values = call.builder, call.pieces(0)
        floats, integers = run.piece, ir.VectorType(_INT, run.piece.count)
        rounder = floats(1.5 * 2**23)  # adding this leaves the nearest integer in the low bits
        rounded = [builder.fadd(value, rounder) for value in values]
        fractions = list(map(builder.fsub, values, (builder.fsub(r, rounder) for r in rounded)))
        powers = [floats(_EXP2_POLYNOMIAL[0])] * len(values)
        for coefficient in _EXP2_POLYNOMIAL[1:]:
            products = map(call.multiply, powers, fractions)
            powers = [call.add(product, floats(coefficient)) for product in products]
        exponents = [builder.shl(builder.bitcast(r, integers), integers(23)) for r in rounded]
        bits = map(builder.add, exponents, (builder.bitcast(each, integers) for each in powers))
        return [builder.bitcast(each, floats) for each in bits]

    return run(run), _lowered(emit)


@intrinsic
def keep_above(_: Any, run: Any, test: Any, floor: Any) -> Any:
    """``run``, with zeros in the lanes where ``test <= floor``. A NaN test keeps its lane."""

    def emit(call: _Call) -> list[Any]:
        tests = zip(call.operand(1), call.operand(2), strict=True)
        kept = [call.builder.fcmp_unordered(">", *each) for each in tests]
        return list(map(call.builder.select, kept, call.pieces(0), [run.piece(None)] * run.pieces))

    return run(run, test, floor), _lowered(emit)


@intrinsic
def all_below(_: Any, run: Any, limit: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        call = _Call(context, builder, signature, args)
        largest, count = functools.reduce(call.larger, call.pieces(0)), run.piece.count
        found = call.llvm(f"vector.reduce.fmax.v{count}f32", _FLOAT, largest)
        return builder.fcmp_ordered("<", found, call.scalar(1, types.float32))

    return types.boolean(run, limit), lower


def _transpose(call: _Call, vectors: list[Any]) -> list[Any]:
    # Single lanes, pairs, then halves: each of these patterns is one x86 instruction.
    for distance, low, step in (
        (1, (0, 8, 1, 9, 4, 12, 5, 13), 2),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), 2),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), 4),
    ):
        high = [lane + step for lane in low]
        vectors = [
            call.shuffle(
                vectors[i & ~distance], vectors[i | distance], high if i & distance else low
            )
            for i in range(LANES)
        ]
    return [vectors[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)]


def _row_addresses(call: _Call) -> list[Any]:
    starts = [cgutils.gep_inbounds(call.builder, call.data(2), row) for row in range(LANES)]
    return [call.address(call.builder.load(start)) for start in starts]


@intrinsic
def load_columns(_: Any, array: Any, offset: Any, starts: Any) -> Any:
    """The columns of the 8 x 8 matrix whose row i begins at ``offset + starts[i]``."""

    def emit(call: _Call) -> list[Any]:
        rows = [call.builder.load(row, align=4) for row in _row_addresses(call)]
        return call.paired(_transpose(call, rows))

    return Vectors(LANES)(array, offset, starts), _lowered(emit)


@intrinsic
def store_columns(_: Any, array: Any, offset: Any, starts: Any, columns: Any) -> Any:
    """The reverse of ``load_columns``. Where rows coincide, the first one wins."""

    def emit(call: _Call) -> None:
        rows, addresses = _transpose(call, call.unpaired(call.pieces(3))), _row_addresses(call)
        for row in reversed(range(LANES)):
            call.builder.store(rows[row], addresses[row], align=4)

    return types.none(array, offset, starts, columns), _lowered(emit)
