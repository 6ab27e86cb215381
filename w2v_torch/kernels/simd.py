"""Explicit SIMD for Numba, whose own vectoriser gives up on short rows and on the sigmoid.

A tile is a few vectors of `LANES` floats, held in registers. Tiles take `+ - * /`, and a number
or a one-vector tile broadcasts against a wider one. LLVM lowers them to AVX-512, AVX2 or NEON.
Arrays are flat float32, positions count floats, and nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
REGISTERS = 32 if LANES == 16 else 16
CACHE_LINE = 16  # floats

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded_zeros(rows: int, columns: int) -> np.ndarray:
    """A table whose rows hold a whole number of vectors, none of them across two cache lines."""
    stride = columns + -columns % LANES
    memory = np.zeros(rows * stride + CACHE_LINE, np.float32)
    skip = -memory.ctypes.data // 4 % CACHE_LINE
    return memory[skip : skip + rows * stride].reshape(rows, stride)


class Tile(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Tile({count})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(_VECTOR, tile.count))


def _emits(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Any]:
    """Declare an intrinsic whose `emit(builder, *arguments)` sees tiles and tuples as lists."""

    def unwrap(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        if isinstance(kind, Tile | types.UniTuple):
            return cgutils.unpack_tuple(builder, value, kind.count)
        if isinstance(kind, types.Float):
            return [_splat(builder, context.cast(builder, value, kind, types.float32))]
        return [context.cast(builder, value, kind, types.int64)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        value = emit(builder, *(unwrap(context, builder, *pair) for pair in pairs))
        return cgutils.pack_array(builder, value) if isinstance(value, list) else value

    return result(*arguments), generate


def _count(kind: Any) -> int:
    return kind.count if isinstance(kind, Tile | types.UniTuple) else 1


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), number, _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])


def _pointer(builder: Any, array: Any, *offsets: Any, to: Any = _VECTOR) -> Any:
    for offset in offsets:
        array = builder.gep(array, [offset])
    return builder.bitcast(array, to.as_pointer())


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        count = max(_count(a), _count(b))

        def each(builder: Any, xs: list[Any], ys: list[Any]) -> list[Any]:
            return [emit(builder, xs[k % len(xs)], ys[k % len(ys)]) for k in range(count)]

        return _emits(Tile(count), (a, b), each)

    return intrinsic(typed)


def _define_operator(python_operator: Any, instruction: str) -> None:
    apply = _elementwise(lambda b, x, y: getattr(b, instruction)(x, y, flags=["contract", "nsz"]))

    @overload(python_operator, jit_options={"forceinline": True})
    def for_tiles(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if isinstance(a, Tile) or isinstance(b, Tile):
            return lambda a, b: apply(a, b)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
maximum = _elementwise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), y, x))
minimum = _elementwise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), y, x))


@intrinsic
def distance(_: Any, array: Any, other: Any) -> Any:
    """The position, counted from the start of `array`, at which `other` begins."""

    def emit(builder: Any, array: Any, other: Any) -> Any:
        start, end = (builder.ptrtoint(pointer, cgutils.intp_t) for pointer in (array, other))
        return builder.sdiv(builder.sub(end, start), cgutils.intp_t(4))

    return _emits(types.int64, (array, other), emit)


@intrinsic
def row_starts(_: Any, ids: Any, at: Any, stride: Any, moved: Any, like: Any) -> Any:
    """Where rows `ids[at:]` start, as a tuple as long as `like`.

    The first `moved[0]` rows of the table are kept at a `distance` of `moved[1]`.
    """

    def emit(builder: Any, ids: Any, at: Any, stride: Any, moved: Any, like: Any) -> list[Any]:
        first, starts = builder.gep(ids, at), []
        for k in range(len(like)):
            row = builder.sext(builder.load(builder.gep(first, [_INT(k)])), stride[0].type)
            is_moved = builder.sext(builder.icmp_signed("<", row, moved[0]), row.type)
            start = builder.mul(row, stride[0])
            starts.append(builder.add(start, builder.and_(is_moved, moved[1])))
        return starts

    return _emits(types.UniTuple(types.int64, like.count), (ids, at, stride, moved, like), emit)


def _multiples(step: int) -> Any:
    """An intrinsic that gives the constants 0, step, 2 * step..., as many as `like` is long."""

    def emit(builder: Any, like: Any) -> list[Any]:
        return [cgutils.intp_t(k * step) for k in range(len(like))]

    def typed(_: Any, like: Any) -> Any:
        return _emits(types.UniTuple(types.int64, like.count), (like,), emit)

    return intrinsic(typed)


whole_row = _multiples(LANES)  # where each vector of a row starts
lines_of = _multiples(CACHE_LINE)


@intrinsic
def zeros(_: Any, like: Any) -> Any:
    """A tile of zeros with a vector for each position in `like`."""
    return _emits(Tile(_count(like)), (like,), lambda _, rows: [_VECTOR(None) for _ in rows])


@intrinsic
def load(_: Any, array: Any, starts: Any, shift: Any) -> Any:
    """The vectors at `starts + shift`, where `starts` is one position or a tuple of them."""

    def emit(builder: Any, array: Any, starts: Any, shift: Any) -> list[Any]:
        return [builder.load(_pointer(builder, array, *shift, start), align=4) for start in starts]

    return _emits(Tile(_count(starts)), (array, starts, shift), emit)


@intrinsic
def spread(_: Any, array: Any, at: Any, like: Any) -> Any:
    """A tile whose k-th vector has `array[at + k]` in every lane."""

    def emit(builder: Any, array: Any, at: Any, like: Any) -> list[Any]:
        first = builder.gep(array, at)
        numbers = [builder.load(builder.gep(first, [_INT(k)])) for k in range(len(like))]
        return [_splat(builder, number) for number in numbers]

    return _emits(Tile(_count(like)), (array, at, like), emit)


@intrinsic
def store(_: Any, array: Any, starts: Any, shift: Any, tile: Any) -> Any:
    def emit(builder: Any, array: Any, starts: Any, shift: Any, tile: Any) -> None:
        for start, vector in zip(starts, tile, strict=True):
            builder.store(vector, _pointer(builder, array, *shift, start), align=4)

    return _emits(types.void, (array, starts, shift, tile), emit)


@intrinsic
def add_to(_: Any, array: Any, starts: Any, shift: Any, tile: Any) -> Any:
    """Add each vector in turn, so that a place named twice receives both."""

    def emit(builder: Any, array: Any, starts: Any, shift: Any, tile: Any) -> None:
        for start, change in zip(starts, tile, strict=True):
            place = _pointer(builder, array, *shift, start)
            total = builder.fadd(builder.load(place, align=4), change, flags=["contract"])
            builder.store(total, place, align=4)

    return _emits(types.void, (array, starts, shift, tile), emit)


@intrinsic
def blend(_: Any, array: Any, starts: Any, shift: Any, shrink: Any, tile: Any, rate: Any) -> Any:
    """Add to each place `rate` times its vector, less `shrink` times itself, one after another.

    The two are summed first, because `1 - shrink` would round a small decay away.
    """

    def emit(builder: Any, array: Any, starts: Any, shift: Any, *terms: Any) -> None:
        [shrink], tile, [rate] = terms
        decay = builder.fneg(shrink)
        for start, change in zip(starts, tile, strict=True):
            place = _pointer(builder, array, *shift, start)
            old, step = builder.load(place, align=4), builder.fmul(change, rate, flags=["nsz"])
            new = builder.fadd(old, _multiply_add(builder, old, decay, step), flags=["nsz"])
            builder.store(new, place, align=4)

    return _emits(types.void, (array, starts, shift, shrink, tile, rate), emit)


@intrinsic
def products(_: Any, array: Any, at: Any, table: Any, starts: Any, like: Any) -> Any:
    """The product of `array[at:]` with each row at `starts`, before its lanes are summed.

    A row has as many vectors as `like` is long. From a loop, LLVM would work out every address.
    """

    def emit(builder: Any, array: Any, at: Any, table: Any, starts: Any, like: Any) -> list[Any]:
        totals = [_VECTOR(None) for _ in starts]
        for x in range(0, len(like) * LANES, LANES):
            vector = builder.load(_pointer(builder, array, *at, _INT(x)), align=4)
            for k, start in enumerate(starts):
                other = builder.load(_pointer(builder, table, start, _INT(x)), align=4)
                totals[k] = _multiply_add(builder, vector, other, totals[k])
        return totals

    return _emits(Tile(starts.count), (array, at, table, starts, like), emit)


@intrinsic
def pull(_: Any, vector: Any, scored: Any, tile: Any, changes: Any, array: Any, at: Any) -> Any:
    """With e = `array[at:]`: `vector + Σ e[k] * tile[k]`, and each `changes[k] + e[k] * scored`.

    Operators would hold every e[k] at once, for which AVX2 has too few registers.
    """

    def emit(
        builder: Any, vector: Any, scored: Any, tile: Any, changes: Any, array: Any, at: Any
    ) -> Any:
        first, moved = builder.gep(array, at), vector[0]
        for k, other in enumerate(tile):
            number = _splat(builder, builder.load(builder.gep(first, [_INT(k)])))
            changes[k] = _multiply_add(builder, number, scored[0], changes[k])
            moved = _multiply_add(builder, number, other, moved)
        tiles = [cgutils.pack_array(builder, vectors) for vectors in ([moved], changes)]
        return cgutils.make_anonymous_struct(builder, tiles)

    return _emits(types.Tuple((vector, changes)), (vector, scored, tile, changes, array, at), emit)


@intrinsic
def step_factors(_: Any, array: Any, at: Any, other: Any, to: Any, tile: Any, rate: Any) -> Any:
    """With a = `array[at:]` and b = `other[to:]`: `a += tile * b`, and `b += rate * tile * a`.

    Operators would hold both rows beside the tile, for which there are too few registers.
    """

    def emit(builder: Any, array: Any, at: Any, other: Any, to: Any, tile: Any, rate: Any) -> None:
        for k, change in enumerate(tile):
            first = _pointer(builder, array, *at, _INT(k * LANES))
            second = _pointer(builder, other, *to, _INT(k * LANES))
            a, b = builder.load(first, align=4), builder.load(second, align=4)
            builder.store(_multiply_add(builder, change, b, a), first, align=4)
            gradient = builder.fmul(change, a, flags=["nsz"])
            builder.store(_multiply_add(builder, gradient, rate[0], b), second, align=4)

    return _emits(types.void, (array, at, other, to, tile, rate), emit)


def _prefetcher(to_write: bool) -> Any:
    def emit(builder: Any, array: Any, starts: Any, shift: Any) -> None:
        for start in starts:
            place = _pointer(builder, array, *shift, start, to=ir.IntType(8))
            kind = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [place, _INT(int(to_write)), _INT(3), _INT(1)])

    def typed(_: Any, array: Any, starts: Any, shift: Any) -> Any:
        return _emits(types.void, (array, starts, shift), emit)

    return intrinsic(typed)


prefetch = _prefetcher(to_write=True)  # which takes the line away from the other cores
prefetch_shared = _prefetcher(to_write=False)


@intrinsic
def add_all(_: Any, vector: Any, tile: Any) -> Any:
    """`vector` plus every vector of `tile`."""

    def emit(builder: Any, vector: Any, tile: Any) -> list[Any]:
        total = vector[0]
        for term in tile:
            total = builder.fadd(total, term, flags=["contract"])
        return [total]

    return _emits(Tile(1), (vector, tile), emit)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        total, width = vector[0], LANES // 2
        while width:
            swapped = _shuffle(builder, total, total, [i ^ width for i in range(LANES)])
            total = builder.fadd(total, swapped)
            width //= 2
        return builder.extract_element(total, _INT(0))

    return _emits(types.float32, (vector,), emit)


@intrinsic
def store_sums(_: Any, array: Any, at: Any, tile: Any) -> Any:
    """Write the sum of vector k's lanes to `array[at + k]`, for up to `LANES` vectors."""

    def emit(builder: Any, array: Any, at: Any, tile: Any) -> None:
        level, width = tile, LANES // 2
        while width:  # each level halves the lanes that a sum is spread over
            halves = [[i for i in range(2 * LANES) if i // width % 2 == h] for h in (0, 1)]
            pairs = zip(level[::2], [*level[1::2], level[-1]], strict=False)
            level = [builder.fadd(*(_shuffle(builder, *p, h) for h in halves)) for p in pairs]
            width //= 2
        sums = _shuffle(builder, level[0], level[0], list(range(len(tile))))
        builder.store(sums, _pointer(builder, array, *at, to=sums.type), align=4)

    return _emits(types.void, (array, at, tile), emit)


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """e to the x, for |x| < 80, to six digits: a power of two times a short Taylor series."""

    def emit(builder: Any, vector: Any) -> list[Any]:
        def constant(value: float) -> Any:
            return ir.Constant(_VECTOR, [float(np.float32(value))] * LANES)

        rounder = constant(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits
        shifted = _multiply_add(builder, vector[0], constant(1 / np.log(2)), rounder)
        # Numba gives an instruction with no flags its own, and "reassoc" would undo the rounding.
        whole = builder.fsub(shifted, rounder, flags=["contract"])
        rest = _multiply_add(builder, whole, constant(-np.log(2)), vector[0])
        series = constant(1 / 120)
        for term in (1 / 24, 1 / 6, 1 / 2, 1, 1):
            series = _multiply_add(builder, series, rest, constant(term))
        exponent = builder.shl(builder.bitcast(shifted, _INTS), ir.Constant(_INTS, [23] * LANES))
        return [builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _VECTOR)]

    return _emits(Tile(1), (vector,), emit)
