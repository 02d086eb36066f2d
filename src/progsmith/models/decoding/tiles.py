"""Matrix products that compiled code can call, built from one tile held in vector registers.

A BLAS picks its method by shape, so a row's last bits would depend on the rest of the batch, and
Numba reaches one only through SciPy. Here each sum runs in one fixed order.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from progsmith.models.decoding.decoder import Floats
from progsmith.native import helper

ROWS = 4
LANES = 16
# A tile of integers has as many sums as the registers hold, to keep the multipliers busy.
INTEGER_LANES = LANES * (4 if "+avx512bw" in get_host_cpu_features().flatten() else 1)


@helper
def multiply(left: NDArray[Any], rows: int, panels: NDArray[Any], out: Floats) -> None:
    """Multiply the first rows of `left` by the panels. Both arrays have room for whole tiles."""
    lanes = panels.shape[2] * panels.itemsize // 4
    for index in range(len(panels)):
        for row in range(0, rows, ROWS):
            multiply_tile(left, row, panels[index], out, index * lanes)


def multiply_tile(
    left: NDArray[Any], row: int, panel: NDArray[Any], out: Floats, column: int
) -> None:
    """Multiply one tile. Compiled code runs `_vector_tile` in its place.

    A panel of float32 is [depth, LANES]. One of int16 is [depth / 2, INTEGER_LANES x 2], so that
    each lane has two successive depths side by side.
    """
    if panel.dtype == np.int16:
        panel = np.hstack([panel[:, ::2], panel[:, 1::2]], dtype=np.int32).reshape(
            -1, INTEGER_LANES
        )
    depth, lanes = panel.shape
    out[row : row + ROWS, column : column + lanes] = left[row : row + ROWS, :depth] @ panel


_INLINED: Any = {"_nrt": False, "forceinline": True}


@overload(multiply_tile, jit_options=_INLINED, strict=False)
def _compile_tile(left: Any, row: Any, panel: Any, out: Any, column: Any) -> Any:
    if left.dtype == panel.dtype and all(array.layout == "C" for array in (left, panel, out)):
        tile: Any = _vector_tile  # Numba supplies its first argument
        return lambda left, row, panel, out, column: tile(left, row, panel, out, column)
    return None


@intrinsic
def _vector_tile(_typing: Any, left: Any, row: Any, panel: Any, out: Any, column: Any) -> Any:
    return types.void(left, types.intp, panel, out, types.intp), _emit_tile


def _emit_tile(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
    """Write the tile in LLVM's vector types, since its vectoriser finds no such blocking."""
    is_integer, floats = signature.args[0].dtype == types.int16, _vector(ir.FloatType())
    word, add_products = (
        (ir.IntType(32), _add_pairs) if is_integer else (ir.FloatType(), _add_floats)
    )
    vector, first_lane = _vector(word), _vector(ir.IntType(32))(None)
    left, panel, out = (
        context.make_array(signature.args[index])(context, builder, arguments[index])
        for index in (0, 2, 3)
    )
    rows = [builder.add(arguments[1], cgutils.intp_t(offset)) for offset in range(ROWS)]
    columns = [*map(cgutils.intp_t, range(0, INTEGER_LANES if is_integer else LANES, LANES))]

    def address(array: Any, row: ir.Value, words: ir.Value, kind: ir.Type) -> ir.Value:
        start = builder.gep(array.data, [builder.mul(row, builder.extract_value(array.shape, 1))])
        place = builder.gep(builder.bitcast(start, word.as_pointer()), [words])
        return builder.bitcast(place, kind.as_pointer())

    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
        weights = [builder.load(address(panel, loop.index, at, vector), align=4) for at in columns]
        for row, totals in zip(rows, sums, strict=True):
            factor = builder.load(address(left, row, loop.index, word))
            single = builder.insert_element(vector(None), factor, cgutils.intp_t(0))
            spread = builder.shuffle_vector(single, single, first_lane)
            for lanes, total in zip(weights, totals, strict=True):
                builder.store(add_products(builder, builder.load(total), spread, lanes), total)
    for row, totals in zip(rows, sums, strict=True):
        for at, total in zip(columns, map(builder.load, totals), strict=True):
            place = address(out, row, builder.add(arguments[4], at), floats)
            builder.store(builder.sitofp(total, floats) if is_integer else total, place, align=4)
    return context.get_dummy_value()


def _add_floats(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


def _add_pairs(builder: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """Add two products of 16-bit halves to each lane. On x86 that is one instruction or two."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), wide) for each in (a, b)))
    even, odd = (
        builder.shuffle_vector(products, products, total.type([*range(first, 2 * LANES, 2)]))
        for first in (0, 1)
    )
    return builder.add(total, builder.add(even, odd))


def _vector(lane: ir.Type) -> ir.VectorType:
    return ir.VectorType(lane, LANES)
