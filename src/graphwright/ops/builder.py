"""The graph builder used by readers, decompositions and rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import TypeAlias

from graphwright.graph import DType, NodeBuilder, Op, Tensor
from graphwright.ops import elementwise
from graphwright.ops.matmul import MatMul
from graphwright.ops.reductions import Reduction
from graphwright.ops.shape import Expand, Range, Reshape, ShapeOf, Squeeze, Transpose, Unsqueeze
from graphwright.ops.slicing import END, Concat, Gather, Pad, PadMode, Slice, Split
from graphwright.ops.support.axes import resolve_axes, resolve_axis

Operand: TypeAlias = Tensor | float  # a number takes the type of the other operands
Size: TypeAlias = Tensor | int  # a tensor must be an integer scalar or vector
Sizes: TypeAlias = Tensor | Iterable[Size]

Branch: TypeAlias = Callable[["Builder"], Sequence[Tensor]]
LoopBody: TypeAlias = Callable[..., tuple[Tensor | None, Sequence[Tensor], Sequence[Tensor]]]


class Builder(NodeBuilder):
    """Adds nodes to a graph, and infers their types and shapes. Readers and rules get one as `b`.

    It has shorthand for the common ops. Add any other op with `b(op, *inputs)`. Compute sizes in
    the graph, with `size` and `vector`: simplification folds the static ones.

    An `Operand` is a tensor or a Python number. A `Size` is an int or an integer tensor, and
    `Sizes` is an integer vector or a sequence of `Size`. A negative axis counts from the end.
    """

    def apply(self, op: Op, *operands: Operand) -> Tensor:
        """Adds an op whose inputs share one type. Python numbers become constants of that type."""
        return self(op, *self.alike(*operands))

    def alike(self, *operands: Operand) -> list[Tensor]:
        """Returns tensors: Python numbers become constants of the first tensor operand's type."""
        dtype = next((x.dtype for x in operands if isinstance(x, Tensor)), None)
        return [x if isinstance(x, Tensor) else self.constant(x, dtype) for x in operands]

    def add(self, a: Operand, b: Operand) -> Tensor:
        """`a + b`, with broadcasting."""
        return self.apply(elementwise.Add(), a, b)

    def sub(self, a: Operand, b: Operand) -> Tensor:
        """`a - b`, with broadcasting."""
        return self.apply(elementwise.Subtract(), a, b)

    def mul(self, a: Operand, b: Operand) -> Tensor:
        """`a * b`, with broadcasting."""
        return self.apply(elementwise.Multiply(), a, b)

    def div(self, a: Operand, b: Operand) -> Tensor:
        """`a / b`, with broadcasting. Integer division truncates toward zero."""
        return self.apply(elementwise.Divide(), a, b)

    def minimum(self, a: Operand, b: Operand) -> Tensor:
        """The elementwise minimum, with broadcasting."""
        return self.apply(elementwise.Minimum(), a, b)

    def maximum(self, a: Operand, b: Operand) -> Tensor:
        """The elementwise maximum, with broadcasting."""
        return self.apply(elementwise.Maximum(), a, b)

    def equal(self, a: Operand, b: Operand) -> Tensor:
        """`a == b`, as a boolean tensor."""
        return self.apply(elementwise.Equal(), a, b)

    def less(self, a: Operand, b: Operand) -> Tensor:
        """`a < b`, as a boolean tensor."""
        return self.apply(elementwise.Less(), a, b)

    def select(self, condition: Tensor, then: Operand, otherwise: Operand) -> Tensor:
        """`then` where `condition` is true, and `otherwise` elsewhere, like NumPy's `where`."""
        return self(elementwise.Select(), condition, *self.alike(then, otherwise))

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        """Converts the element type. Returns `x` itself if it already has that type."""
        return x if x.dtype is dtype else self(elementwise.Convert(dtype), x)

    def matmul(self, a: Tensor, b: Tensor, *, transpose_b: bool = False) -> Tensor:
        """NumPy's `matmul`. `transpose_b` first swaps the last two axes of `b`."""
        return self(MatMul(transpose_b=transpose_b), a, b)

    def reduce(
        self, kind: type[Reduction], x: Tensor, axes: Iterable[int], *, keep_dims: bool = False
    ) -> Tensor:
        """Reduces along `axes`. `kind` is a reduction's class, such as `ReduceSum`."""
        return self(kind(tuple(sorted(axes_of(x, axes))), keep_dims), x)

    def shape_of(self, x: Tensor) -> Tensor:
        """The shape, as an i64 vector."""
        return self(ShapeOf(), x)

    def size(self, x: Tensor, axis: int) -> Tensor:
        """One dim, as a scalar."""
        return self.gather(self.shape_of(x), axis_of(x, axis))

    def sizes(self, x: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        """`x.shape[start:stop]`, as a vector."""
        return self.slice(self.shape_of(x), 0, start, stop)

    def vector(self, sizes: Sizes) -> Tensor:
        """Concatenates ints, scalar tensors and vectors into one i64 vector."""
        parts = []
        runs = groupby([sizes] if isinstance(sizes, Tensor) else sizes, lambda s: type(s) is Tensor)
        for are_tensors, run in runs:
            if not are_tensors:
                parts.append(self.constant(list(run), DType.i64))
                continue
            for size in run:
                assert isinstance(size, Tensor)
                wide = self.cast(size, DType.i64)
                parts.append(self.unsqueeze(wide, 0) if size.shape == () else wide)
        return self.concat(parts, 0) if parts else self.constant([], DType.i64)

    def scalar(self, x: Tensor) -> Tensor:
        """Reshapes a one-element tensor to rank 0."""
        return x if x.shape == () else self.reshape(x, [])

    def reshape(self, x: Tensor, sizes: Sizes, *, special_zero: bool = False) -> Tensor:
        """Reshapes. A -1 is inferred, and with `special_zero` a 0 copies the input's dim."""
        return self(Reshape(special_zero), x, self.vector(sizes))

    def squeeze(self, x: Tensor, *axes: int) -> Tensor:
        """Removes these axes, which must have size 1. With no axes, returns `x`."""
        return self(Squeeze(tuple(sorted(axes_of(x, axes)))), x) if axes else x

    def unsqueeze(self, x: Tensor, *axes: int) -> Tensor:
        """Inserts dims of size 1 at these positions of the output."""
        if x.shape is not None:
            axes = resolve_axes(axes, x.rank + len(axes))
        return self(Unsqueeze(tuple(sorted(axes))), x) if axes else x

    def transpose(self, x: Tensor, perm: Iterable[int]) -> Tensor:
        """Permutes the axes: axis `i` of the result is axis `perm[i]` of `x`."""
        return self(Transpose(tuple(perm)), x)

    def move_axis(self, x: Tensor, source: int, destination: int) -> Tensor:
        """Moves one axis to a new position, like NumPy's `moveaxis`."""
        perm = list(range(x.rank))
        perm.insert(resolve_axis(destination, x.rank), perm.pop(resolve_axis(source, x.rank)))
        return x if perm == sorted(perm) else self.transpose(x, perm)

    def expand(self, x: Tensor, sizes: Sizes) -> Tensor:
        """Broadcasts `x` with the shape `sizes`."""
        return self(Expand(), x, self.vector(sizes))

    def full(self, sizes: Sizes, value: float, dtype: DType) -> Tensor:
        """A tensor of the shape `sizes`, filled with `value`."""
        return self.expand(self.constant(value, dtype), sizes)

    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Tensor:
        """The vector from `start` up to but excluding `stop`, like NumPy's `arange`."""
        return self.apply(Range(), start, stop, step)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Joins tensors along an existing axis."""
        return parts[0] if len(parts) == 1 else self(Concat(axis_of(parts[0], axis)), *parts)

    def stack(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        """Joins tensors along a new axis."""
        return self.concat([self.unsqueeze(part, axis) for part in parts], axis)

    def split(self, x: Tensor, axis: int, parts: int | Sequence[Size]) -> list[Tensor]:
        """Splits into `parts` equal parts if it is an int, or else into parts of those sizes."""
        if isinstance(parts, int):
            return self.node(Split(axis_of(x, axis), parts), x).outputs
        return self.node(Split(axis_of(x, axis), len(parts)), x, self.vector(parts)).outputs

    def slice(
        self, x: Tensor, axis: int, start: Size | None, stop: Size | None, step: int = 1
    ) -> Tensor:
        """Python's `start:stop:step` on one axis."""
        if start in (None, 0) and stop is None and step == 1:
            return x
        first, last = (0, END) if step > 0 else (-1, -END)
        starts = self.vector([first if start is None else start])
        stops = self.vector([last if stop is None else stop])
        return self(Slice((axis_of(x, axis),), (step,)), x, starts, stops)

    def gather(self, x: Tensor, indices: Tensor | int | Sequence[int], axis: int = 0) -> Tensor:
        """Takes the entries at `indices` along an axis, like NumPy's `take`."""
        if not isinstance(indices, Tensor):
            indices = self.constant(indices, DType.i64)
        return self(Gather(axis_of(x, axis)), x, indices)

    def pad(
        self, x: Tensor, before: Sizes, after: Sizes, value: Operand = 0, mode: PadMode = "constant"
    ) -> Tensor:
        """Pads each axis by its amounts in `before` and `after`. `value` is for constant mode."""
        fill = self.alike(x, value)[1] if mode == "constant" else None
        return self(Pad(mode), x, self.vector(before), self.vector(after), fill)

    def branch(self, condition: Tensor, then: Branch, otherwise: Branch) -> Sequence[Tensor]:
        """Adds an If. `then` and `otherwise` each build a branch with the builder passed in.

        A branch that cannot be taken is never built, and one that would always fail is left out.
        """
        from graphwright.ops.support.bodies import build_branch

        return build_branch(self, condition, then, otherwise)

    def loop(
        self,
        limit: Size | None,
        condition: Tensor | None,
        carried: Sequence[Tensor],
        step: LoopBody,
    ) -> Sequence[Tensor]:
        """Adds a Loop. Returns the final loop-carried values, then the scan outputs.

        `step(builder, iteration, *carried)` returns the next condition, the next carried values
        and the values to scan. A condition of None is always true. `step` is called again whenever
        a carried shape turns out to vary between iterations.
        """
        from graphwright.ops.support.bodies import build_loop

        return build_loop(self, limit, condition, carried, step)


def axis_of(x: Tensor, axis: int) -> int:
    """Makes the axis non-negative if the rank is known, so that equivalent ops compare equal."""
    return axis if x.shape is None else resolve_axis(axis, len(x.shape))


def axes_of(x: Tensor, axes: Iterable[int]) -> tuple[int, ...]:
    return tuple(axes) if x.shape is None else resolve_axes(axes, len(x.shape))
