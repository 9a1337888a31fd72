"""Reading and writing the diagonals of matrices. Diagonal 0 is the main one, and 1 is above it."""

from __future__ import annotations

from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, LessEqual
from graphwright.ops.linalg import diagonals
from graphwright.record import Record


def _within(b: Builder, x: Tensor, low: Tensor | int, high: Tensor | int) -> Tensor:
    return b(And(), b.apply(LessEqual(), low, x), b.apply(LessEqual(), x, high))


def _flat_matrices(b: Builder, x: Tensor) -> Tensor:
    return b.reshape(x, [b.sizes(x, 0, -2), b.mul(b.size(x, -2), b.size(x, -1))])


class Band(Record):
    """The diagonals `low` to `high` of a matrix, packed as equal-length rows, highest first.

    A single diagonal is packed without the row axis. Shorter diagonals are left-aligned; `at_right`
    right-aligns the superdiagonals and the subdiagonals respectively.
    """

    low: int = 0
    high: int = 0
    at_right: tuple[bool, bool] = (False, False)

    def width(self, b: Builder, x: Tensor) -> Tensor:
        """The length of the band's longest diagonal in `x`."""
        rows, columns = b.size(x, -2), b.size(x, -1)
        return b.minimum(b.add(rows, min(self.high, 0)), b.sub(columns, max(self.low, 0)))

    def spans(self, b: Builder, x: Tensor, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """The start offset in its packed row, and the length, of each diagonal in `numbers`."""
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


def band_part(b: Builder, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Keep `below` subdiagonals and `above` superdiagonals (all if negative); zero the rest."""
    rows, columns = b.size(x, -2), b.size(x, -1)
    below, above = (
        b.select(b.less(count, 0), whole, b.cast(count, DType.i64))
        for count, whole in ((below, rows), (above, columns))
    )
    return b.select(_within(b, diagonals(b, rows, columns), b.sub(0, below), above), x, 0)


def diagonal_matrix(b: Builder, x: Tensor) -> Tensor:
    """Square matrices with the last axis of `x` on their diagonals."""
    size = b.size(x, -1)
    return b.select(b.equal(diagonals(b, size, size), 0), b.unsqueeze(x, -1), 0)
