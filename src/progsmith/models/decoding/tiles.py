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

from progsmith.models.decoding.decoder import Floats, round_up
from progsmith.native import helper

ROWS = 4
LANES = 16
# A layer's tile has as many sums as the registers hold, to keep the multipliers busy.
WIDE_VECTORS = 4 if "+avx512f" in get_host_cpu_features().flatten() else 1
WIDE_LANES = WIDE_VECTORS * LANES


def as_panels(weight: Floats) -> Floats:
    """Lay a linear layer's weight [outputs, inputs] out as [panel, inputs, WIDE_LANES]."""
    outputs, inputs = weight.shape
    padded = np.pad(weight, ((0, round_up(outputs, WIDE_LANES) - outputs), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, WIDE_LANES, inputs).transpose(0, 2, 1))


@helper
def multiply(left: Floats, rows: int, panels: Floats, out: Floats) -> None:
    """Multiply the first rows of `left` by the panels. Both arrays have room for whole tiles."""
    for index in range(len(panels)):
        for row in range(0, rows, ROWS):
            multiply_tile(left, row, panels[index], out, index * panels.shape[2])


def multiply_tile(left: Floats, row: int, panel: Floats, out: Floats, column: int) -> None:
    """Multiply one tile, of LANES or WIDE_LANES. Compiled code runs `_vector_tile` in its place."""
    depth, lanes = panel.shape
    out[row : row + ROWS, column : column + lanes] = left[row : row + ROWS, :depth] @ panel


_INLINED: Any = {"_nrt": False, "forceinline": True}


@overload(multiply_tile, jit_options=_INLINED, strict=False)
def _compile_tile(left: Any, row: Any, panel: Any, out: Any, column: Any) -> Any:
    if all(array.layout == "C" and array.dtype == types.float32 for array in (left, panel, out)):
        tile: Any = _vector_tile  # Numba supplies its first argument
        return lambda left, row, panel, out, column: tile(left, row, panel, out, column)
    return None


@intrinsic
def _vector_tile(_typing: Any, left: Any, row: Any, panel: Any, out: Any, column: Any) -> Any:
    return types.void(left, types.intp, panel, out, types.intp), _emit_tile


def _emit_tile(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
    """Write the tile in LLVM's vector types, since its vectoriser finds no such blocking."""
    vector = ir.VectorType(ir.FloatType(), LANES)
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    left, panel, out = (
        context.make_array(signature.args[index])(context, builder, arguments[index])
        for index in (0, 2, 3)
    )
    zero = cgutils.intp_t(0)
    rows = [builder.add(arguments[1], cgutils.intp_t(offset)) for offset in range(ROWS)]

    def address(array: Any, row: ir.Value, column: ir.Value, kind: ir.Type) -> ir.Value:
        offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
        return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

    def emit(vectors: int) -> None:
        columns = [cgutils.intp_t(LANES * number) for number in range(vectors)]
        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
            weights = [
                builder.load(address(panel, loop.index, at, vector), align=4) for at in columns
            ]
            for row, totals in zip(rows, sums, strict=True):
                factor = builder.load(address(left, row, loop.index, ir.FloatType()))
                single = builder.insert_element(vector(None), factor, zero)
                spread = builder.shuffle_vector(single, single, first_lane)
                for lanes, total in zip(weights, totals, strict=True):
                    product = builder.fmul(spread, lanes, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=["contract"]), total
                    )
        for row, totals in zip(rows, sums, strict=True):
            for at, total in zip(columns, totals, strict=True):
                place = address(out, row, builder.add(arguments[4], at), vector)
                builder.store(builder.load(total), place, align=4)

    is_wide = builder.icmp_signed(">", builder.extract_value(panel.shape, 1), cgutils.intp_t(LANES))
    with builder.if_else(is_wide) as (wide, narrow):
        with wide:
            emit(WIDE_VECTORS)
        with narrow:
            emit(1)
    return context.get_dummy_value()
