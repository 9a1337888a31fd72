"""Products that the plugin takes for the dequantisation of a weight, and then misreads.

It folds a barrier on a constant when it loads the model, so that remedy costs no time in a run.
"""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.layers import FORMAT
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.formats.ir.workarounds.folding import is_stored
from graphwright.graph import DType, Tensor
from graphwright.ops.elementwise import Convert, Multiply, Subtract
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Reshaping
from graphwright.ops.slicing import Gather
from graphwright.rewrite import Replacement

_NEVER_LEVELS = DType.boolean, DType.f8e8m0


@workaround(
    Multiply,
    fault="Takes any stored 8-bit factor for a compressed weight, such as a mask on activations, "
    "so that a later Gather or MatMul reads outside it",
    remedy="A PReLU of slope 1 after that factor, so that the plugin holds floats",
    when="The stored integers are broadcast, or the other factor is not constant",
)
def weight_lookalike(b: Patcher, op: Multiply, x: Tensor, y: Tensor) -> Replacement:
    def guarded(factor: Tensor) -> Tensor:
        levels = _levels_behind(factor)
        if levels is None or not factor.dtype.is_float:
            return factor
        if is_stored(b.root.output):
            return factor if levels.shape == b.root.output.shape else barrier(b, factor)
        # A factor that is already scaled is whole to the plugin, as in an int8 layer.
        return factor if isinstance(factor.op, Multiply) else barrier(b, factor)

    factors = guarded(x), guarded(y)
    return None if factors == (x, y) else b.become(op, *factors)


@workaround(
    Gather,
    MatMul,
    fault="Takes the middle axis of compressed weights to divide their rows into groups, "
    "whatever their Reshape merges it with",
    remedy="A PReLU of slope 1 after the dequantisation, so that the plugin holds floats",
    when="Three axes become two, and the number of a table's rows or a product's outputs changes",
)
def groups_of_rows(b: Patcher, op: Gather | MatMul, x: Tensor, y: Tensor) -> Replacement:
    matrix = x if isinstance(op, Gather) else y
    reshaped = matrix.operands[0] if isinstance(matrix.op, Convert) else matrix
    match reshaped:
        case Tensor(Reshaping(), [Tensor(Multiply()) as groups, *_]) if _levels_behind(groups):
            if (groups.rank, matrix.rank) != (3, 2):
                return None
        case _:
            return None
    kept = -1 if isinstance(op, MatMul) and not op.transpose_b else 0
    if groups.dims[kept] == matrix.dims[kept]:
        return None
    return b.become(op, barrier(b, x), y) if matrix is x else b.become(op, x, barrier(b, y))


@workaround(
    Gather,
    fault="Leaves a compressed table's row unwritten if its index is out of range, and not 0",
    remedy="A Select of 0 for those rows",
    when="`--weights` compresses the table, and the source is IR, which allows such an index",
)
def missing_rows(b: Patcher, op: Gather, table: Tensor, indices: Tensor) -> Replacement:
    levels = _levels_behind(table.operands[0] if isinstance(table.op, Convert) else table)
    weight = levels.weight if levels else None
    if not weight or not weight.cost:  # the levels of a table that was compressed before are stored
        return None
    if b.model.format != FORMAT or op != Gather() or table.shape != weight.shape:
        return None
    count, places = weight.shape[0], b.unsqueeze(b.cast(indices, DType.i64), -1)
    rows = b.select(b.less(places, count), b(op, table, indices), 0)
    return b.select(b.less(places, -count), 0, rows)


def _levels_behind(x: Tensor) -> Tensor | None:
    """The constant of at most 8 bits that is cast, and maybe shifted and scaled, to give `x`."""
    if isinstance(x.op, Multiply):
        return next(filter(None, map(_shifted_levels, x.operands)), None)
    return _shifted_levels(x)


def _shifted_levels(x: Tensor) -> Tensor | None:
    match x.operands[0] if isinstance(x.op, Subtract) else x:
        case Tensor(Convert(), [levels]) if levels.weight and levels.dtype.bits <= 8:
            return None if levels.dtype in _NEVER_LEVELS else levels
    return None
