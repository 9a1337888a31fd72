"""Matrix diagonals, inverse and determinant. Diagonal 0 is the main one, and 1 is above it."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.linalg import Det, Inverse
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.support.diagonals import Band, band_part, diagonal_matrix
from graphwright.ops.support.known import known_ints

_SIDES = ("LEFT", "RIGHT")
_ALIGNMENTS = {f"{a}_{c}": (a == "RIGHT", c == "RIGHT") for a in _SIDES for c in _SIDES}


def _band(node: TfNode, k: Tensor | None) -> Band:
    ends = known_ints(k, "diagonals") if k else (0,)
    if len(ends) not in (1, 2) or ends[0] > ends[-1]:
        raise InvalidModel(f"{list(ends)} is not a range of diagonals")
    default = "RIGHT_LEFT" if node.op_type.endswith("V3") else "LEFT_LEFT"
    return Band(ends[0], ends[-1], node.choice("align", default, _ALIGNMENTS))


@reads("MatrixBandPart")
def matrix_band_part(b: Builder, node: TfNode, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    return band_part(b, x, below, above)


@reads("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def diag_part(
    b: Builder, node: TfNode, x: Tensor, k: Tensor | None = None, padding: Tensor | None = None
) -> Tensor:
    return _band(node, k).read(b, x, padding or 0)


@reads("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def set_diag(
    b: Builder, node: TfNode, x: Tensor, packed: Tensor, k: Tensor | None = None
) -> Tensor:
    return _band(node, k).written(b, x, packed)


@reads("MatrixDiag")
def square_diag(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return diagonal_matrix(b, x)


@reads("MatrixDiagV2", "MatrixDiagV3")
def matrix_diag(
    b: Builder,
    node: TfNode,
    packed: Tensor,
    k: Tensor,
    rows: Tensor,
    columns: Tensor,
    padding: Tensor,
) -> Tensor:
    """`rows` or `columns` of -1 means the smallest that fits. If both are, the matrix is square."""
    band, width = _band(node, k), b.size(packed, -1)
    least = b.vector([b.sub(width, min(band.high, 0)), b.add(width, max(band.low, 0))])
    side = b.add(width, max(-band.high, band.low, 0))
    is_square = b.less(b.maximum(rows, columns), 0)
    sizes = b.maximum(b.vector([rows, columns]), b.select(is_square, side, least))
    batch = b.sizes(packed, 0, -1 if band.low == band.high else -2)
    return band.written(b, b.expand(padding, [batch, sizes]), packed)


@reads("Diag")
def diag(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.reshape(diagonal_matrix(b, b.reshape(x, [-1])), [b.shape_of(x)] * 2)


@reads("DiagPart")
def tensor_diag_part(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    half = b.sizes(x, 0, x.rank // 2)
    count = b.reduce(ReduceProd, half, [0])
    places = b.mul(b.range(0, count), b.add(count, 1))
    return b.reshape(b.gather(b.reshape(x, [-1]), places), half)


@reads("MatrixInverse", "BatchMatrixInverse")
def inverse(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    if not x.dtype.is_real:
        raise Unsupported(f"it is not supported for {x.dtype}")
    return b(Inverse(node.flag("adjoint")), x)


@reads("MatrixDeterminant")
def determinant(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b(Det(), x)
