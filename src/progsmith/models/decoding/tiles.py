"""Matrix products that compiled code can call, built from one tile held in vector registers.

A BLAS picks its method by shape, so a row's last bits would depend on the rest of the batch, and
Numba reaches one only through SciPy. Here each sum runs in one fixed order.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from progsmith.models.decoding.decoder import Floats, round_up
from progsmith.native import helper

ROWS = 4
LANES = 16


def as_panels(weight: Floats) -> Floats:
    """Lay a linear layer's weight [outputs, inputs] out as panels [outputs / 16, inputs, 16]."""
    outputs, inputs = weight.shape
    padded = np.pad(weight, ((0, round_up(outputs, LANES) - outputs), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, LANES, inputs).transpose(0, 2, 1))


@helper
def multiply(left: Floats, rows: int, panels: Floats, out: Floats) -> None:
    """Multiply the first rows of `left` by the panels. Both arrays have room for whole tiles."""
    for index in range(len(panels)):
        for row in range(0, rows, ROWS):
            multiply_tile(left, row, panels[index], out, index * LANES)


def multiply_tile(left: Floats, row: int, panel: Floats, out: Floats, column: int) -> None:
    """Multiply one tile. Compiled code runs `_vector_tile` in its place."""
    out[row : row + ROWS, column : column + LANES] = left[row : row + ROWS, : len(panel)] @ panel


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

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(panel.shape, 0)) as loop:
        lanes = builder.load(address(panel, loop.index, zero, vector), align=4)
        for row, total in zip(rows, sums, strict=True):
            factor = builder.load(address(left, row, loop.index, ir.FloatType()))
            single = builder.insert_element(vector(None), factor, zero)
            spread = builder.shuffle_vector(single, single, first_lane)
            product = builder.fmul(spread, lanes, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for row, total in zip(rows, sums, strict=True):
        builder.store(builder.load(total), address(out, row, arguments[4], vector), align=4)
    return context.get_dummy_value()
