"""Diagonals and inverses. Diagonal 0 is the main one, and 1 is above it."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, LessEqual
from graphwright.ops.linalg import Det, Inverse, diagonals
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.support.known import known_ints
from graphwright.record import Record

_SIDES = ("LEFT", "RIGHT")
_ALIGNMENTS = {f"{a}_{c}": (a == "RIGHT", c == "RIGHT") for a in _SIDES for c in _SIDES}


def _within(b: Builder, x: Tensor, low: Tensor | int, high: Tensor | int) -> Tensor:
    return b(And(), b.apply(LessEqual(), low, x), b.apply(LessEqual(), x, high))


def _flat_matrices(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(x, [b.sizes(x, 0, -2), b.mul(b.size(x, -2), b.size(x, -1))])


class _Band(Record):
    """Diagonals `low` to `high`, packed into rows of one length with the highest first.

    A single diagonal has no axis for those rows. A short one lies at the left of its row, unless
    `at_right` says otherwise for those above the main one, or for those below.
    """

    low: int = 0
    high: int = 0
    at_right: tuple[bool, bool] = (False, False)

    @staticmethod
    def of(node: TfNode, k: Tensor | None) -> _Band:
        ends = known_ints(k, "diagonals") if k else (0,)
        if len(ends) not in (1, 2) or ends[0] > ends[-1]:
            raise InvalidModel(f"{list(ends)} is not a range of diagonals")
        default = "RIGHT_LEFT" if node.op_type.endswith("V3") else "LEFT_LEFT"
        return _Band(ends[0], ends[-1], node.choice("align", default, _ALIGNMENTS))

    def width(self, b: Builder, x: Tensor) -> Tensor:
        """The length of its longest diagonal in `x`."""
        rows, columns = b.size(x, -2), b.size(x, -1)
        return b.minimum(b.add(rows, min(self.high, 0)), b.sub(columns, max(self.low, 0)))

    def spans(self, b: Builder, x: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """Where each of these diagonals starts in its packed row, and its length."""
        rows, columns = b.size(x, -2), b.size(x, -1)
        lengths = b.minimum(
            b.add(rows, b.minimum(numbers, 0)), b.sub(columns, b.maximum(numbers, 0))
        )
        spare = b.sub(self.width(b, x), lengths)
        above, below = (b.mul(spare, int(is_right)) for is_right in self.at_right)
        return b.select(b.less(0, numbers), above, below), lengths

    def read(self, b: Builder, x: Tensor, padding: Tensor | int) -> Tensor:
        numbers = b.constant([[k] for k in range(self.high, self.low - 1, -1)], DType.i64)
        numbers = b.scalar(numbers) if self.low == self.high else numbers
        starts, lengths = self.spans(b, x, numbers)
        steps = b.sub(b.range(0, self.width(b, x)), starts)
        row = b.sub(steps, b.minimum(numbers, 0))
        places = b.add(b.mul(row, b.size(x, -1)), b.add(row, numbers))
        if self.low == self.high:
            return b.gather(_flat_matrices(b, x), places, -1)
        is_real = _within(b, steps, 0, b.sub(lengths, 1))
        taken = b.gather(_flat_matrices(b, x), b.select(is_real, places, 0), -1)
        return b.select(is_real, taken, padding)

    def written(self, b: Builder, x: Tensor, packed: Tensor) -> Tensor:
        numbers = diagonals(b, b.size(x, -2), b.size(x, -1))
        is_inside = _within(b, numbers, self.low, self.high)
        places = b.add(b.unsqueeze(b.range(0, b.size(x, -2)), 1), b.minimum(numbers, 0))
        if self.low != self.high:
            row = b.mul(b.sub(self.high, numbers), b.size(packed, -1))
            places = b.add(b.add(row, places), self.spans(b, x, numbers)[0])
            packed = _flat_matrices(b, packed)
        return b.select(is_inside, b.gather(packed, b.select(is_inside, places, 0), -1), x)


@reads("MatrixBandPart")
def band_part(b: Builder, node: TfNode, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """A negative count keeps the whole triangle."""
    rows, columns = b.size(x, -2), b.size(x, -1)
    below, above = (
        b.select(b.less(count, 0), whole, b.cast(count, DType.i64))
        for count, whole in ((below, rows), (above, columns))
    )
    return b.select(_within(b, diagonals(b, rows, columns), b.sub(0, below), above), x, 0)


@reads("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3")
def diag_part(
    b: Builder, node: TfNode, x: Tensor, k: Tensor | None = None, padding: Tensor | None = None
) -> Tensor:
    return _Band.of(node, k).read(b, x, padding or 0)


@reads("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3")
def set_diag(
    b: Builder, node: TfNode, x: Tensor, packed: Tensor, k: Tensor | None = None
) -> Tensor:
    return _Band.of(node, k).written(b, x, packed)


@reads("MatrixDiag")
def square_diag(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    size = b.size(x, -1)
    return b.select(b.equal(diagonals(b, size, size), 0), b.unsqueeze(x, -1), 0)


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
    """A size of -1 is the least that fits. If both are, the matrix is square."""
    band, width = _Band.of(node, k), b.size(packed, -1)
    least = b.vector([b.sub(width, min(band.high, 0)), b.add(width, max(band.low, 0))])
    side = b.add(width, max(-band.high, band.low, 0))
    is_square = b.less(b.maximum(rows, columns), 0)
    sizes = b.maximum(b.vector([rows, columns]), b.select(is_square, side, least))
    batch = b.sizes(packed, 0, -1 if band.low == band.high else -2)
    return band.written(b, b.expand(padding, [batch, sizes]), packed)


@reads("Diag")
def diag(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.reshape(square_diag(b, node, b.reshape(x, [-1])), [b.shape_of(x)] * 2)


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
