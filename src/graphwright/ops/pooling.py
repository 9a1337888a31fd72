"""Pooling, in channels-first layout. Global average and max pooling are reductions instead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, Power
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceSum
from graphwright.ops.support.checked import CheckedComposite
from graphwright.ops.support.precision import in_f32, value_range, widened
from graphwright.ops.support.windows import (
    Ints,
    Window,
    framed,
    image_dims,
    per_axis,
    product,
)

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

Rounding = Literal["floor", "ceil", "ceil_all"]


class Pool(Op):
    """Base of the sliding-window pools. `rounding` says how the output size is rounded.

    With "ceil", the last window may extend past the end padding, if it starts before that padding.
    With "ceil_all" it may start anywhere. Rounding has no effect with "same" padding.
    """

    kernel: Ints
    window: Window
    rounding: Rounding = "floor"

    costly = True

    @property
    def floor_window(self) -> Window:
        """The equivalent window for floor rounding: ceil mode becomes extra end padding."""
        window = self.window
        if self.rounding == "floor" or window.auto_pad != "explicit":
            return window
        after = np.add(window.after, window.strides)
        if self.rounding == "ceil":
            after = np.minimum(after, cast(Ints, window.spans(self.kernel)))
        return window.replace(after=tuple(np.maximum(after - 1, window.after).tolist()))

    def pooled(self, ctx: Inference, x: Fact) -> Fact:
        per_axis("kernel sizes", self.kernel or (0,), self.window.rank, least=1)
        batch, channels, sizes = image_dims(ctx, x, self.window, "the input")
        outputs = self.floor_window.output_sizes(sizes, self.kernel)
        what = f"the kernel must fit in {x}, with its padding"
        return x.with_shape([batch, channels, *(ctx.size_from(size, what) for size in outputs)])

    def taps(self, x: Array, fill: float, window: Window | None = None) -> Iterator[Array]:
        """For each kernel element, the input values under it at every output position."""
        patches = (window or self.floor_window).patches(x, self.kernel, fill)
        return (patches[(slice(None), slice(None), *tap)] for tap in np.ndindex(self.kernel))


class MaxPool(Pool, conforms=True):
    """With `indices`, a second output has the flat input index of each window's first maximum.

    With "column_major", the spatial axes of each channel are flattened in reverse order.
    """

    indices: Literal["row_major", "column_major"] | None = None

    def infer(self, ctx: Inference, x: Fact) -> Sequence[Fact]:
        y = self.pooled(ctx, x)
        return [y, y.with_dtype(DType.i64)] if self.indices else [y]

    def evaluate(self, x: Array) -> tuple[Array, ...]:
        values, lowest = widened(x), value_range(DType.of(x.dtype))[0]
        y = reduce(np.maximum, self.taps(values, lowest))
        if not self.indices:
            return (y.astype(x.dtype),)
        places = np.arange(x.size).reshape([x.shape[axis] for axis in self._index_order])
        places = places.transpose(self._index_order)
        found = np.full(y.shape, -1)
        for value, place in zip(self.taps(values, lowest), self.taps(places, -1), strict=True):
            np.copyto(found, place, where=(found < 0) & ((value == y) | (value != value)))
        return y.astype(x.dtype), found

    def on_padded_input(self, b: Builder, x: Tensor) -> Sequence[Tensor]:
        """Rewrites as a Pad and a MaxPool with no padding, floor rounding, row-major indices."""
        window = self.floor_window
        padded = window.padded(b, x, self.kernel, value_range(x.dtype)[0])
        plain = MaxPool(self.kernel, window.with_pads(), "floor", self.indices and "row_major")
        outputs = b.node(plain, padded).outputs
        if not self.indices:
            return outputs
        shape = b.gather(b.shape_of(x), self._index_order)
        places = b.transpose(b.reshape(b.range(0, product(b, shape)), shape), self._index_order)
        table = b.reshape(window.padded(b, places, self.kernel, -1), [-1])
        return outputs[0], b.gather(table, outputs[1])

    @property
    def _index_order(self) -> Ints:
        spatial = range(2, self.window.rank + 2)
        return 0, 1, *(reversed(spatial) if self.indices == "column_major" else spatial)


class AveragePool(Pool, conforms=True):
    """With `count_pads` the divisor includes the padding, but never the ceil-mode overhang."""

    count_pads: bool = False

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return self.pooled(ctx, x)

    def evaluate(self, x: Array) -> Array:
        total = reduce(np.add, self.taps(widened(x), 0))
        counted, window = np.ones((1, 1, *x.shape[2:]), np.float32), self.floor_window
        if self.count_pads:
            before, after = cast("tuple[Ints, Ints]", self.window.pads(x.shape[2:], self.kernel))
            counted, window = framed(counted, before, after, 1), self.overhang
        return np.asarray(
            total / np.maximum(reduce(np.add, self.taps(counted, 0, window)), 1), x.dtype
        )

    @property
    def overhang(self) -> Window:
        """The window for an already padded input: its only padding is the ceil-mode overhang."""
        beyond = np.subtract(self.floor_window.after, self.window.after)
        return self.window.with_pads().replace(after=tuple(beyond.tolist()))

    def on_padded_input(self, b: Builder, x: Tensor) -> Tensor:
        """Rewrites as Pads and AveragePools with no padding and floor rounding."""
        plain = AveragePool(self.kernel, self.window.with_pads())
        counted, window = b.full([1, 1, b.sizes(x, 2)], 1, x.dtype), self.floor_window
        if self.count_pads:
            counted, window = self.window.padded(b, counted, self.kernel, 1), self.overhang
        share = b(plain, window.padded(b, counted, self.kernel))
        mean = b(plain, self.floor_window.padded(b, x, self.kernel))
        return b.div(mean, b.maximum(share, 0.5 / prod(self.kernel)))


class LpPool(Pool, Composite, conforms=True):
    p: int = 2

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return self.pooled(ctx, x)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        mean = AveragePool(self.kernel, self.floor_window, count_pads=True)
        total = b.mul(b(mean, _powers(b, x, self.p)), prod(self.kernel))
        return b.cast(b.apply(Power(), total, 1 / self.p), x.dtype)


class GlobalLpPool(Composite):
    p: int = 2

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        total = b.reduce(ReduceSum, _powers(b, x, self.p), range(2, x.rank), keep_dims=True)
        return b.cast(b.apply(Power(), total, 1 / self.p), x.dtype)


def _powers(b: Builder, x: Tensor, p: int) -> Tensor:
    return b.apply(Power(), b(Abs(), in_f32(b, x)), p)


class AdaptiveAveragePool(CheckedComposite):
    def infer(self, ctx: Inference, x: Fact, sizes: Fact) -> Fact:
        return _pooled(ctx, x, sizes)

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor) -> Tensor:
        for axis in range(2, x.rank):
            places, inside = _taps(b, x, sizes, axis)
            inside = b.unsqueeze(inside, *range(2, x.rank - axis + 1))
            total = b.reduce(ReduceSum, b.select(inside, b.gather(x, places, axis), 0), [axis])
            x = b.div(total, b.reduce(ReduceSum, b.cast(inside, x.dtype), [0]))
        return x


class AdaptiveMaxPool(CheckedComposite):
    """A second output has the flat spatial index of each window's first maximum."""

    def infer(self, ctx: Inference, x: Fact, sizes: Fact) -> Sequence[Fact]:
        y = _pooled(ctx, x, sizes)
        return y, y.with_dtype(DType.i64)

    def output_types(self, x: Fact, sizes: Fact) -> Sequence[DType]:
        return x.dtype, DType.i64

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor) -> Sequence[Tensor]:
        count = product(b, b.sizes(x, 2))
        indices = b.expand(b.reshape(b.range(0, count), b.sizes(x, 2)), b.shape_of(x))
        for axis in range(2, x.rank):
            places, _ = _taps(b, x, sizes, axis)
            values = b.gather(x, places, axis)
            x = b.reduce(ReduceMax, values, [axis])
            lesser = b.less(values, b.unsqueeze(x, axis))
            candidates = b.select(lesser, count, b.gather(indices, places, axis))
            indices = b.reduce(ReduceMin, candidates, [axis])
        return x, indices


def _pooled(ctx: Inference, x: Fact, sizes: Fact) -> Fact:
    outputs = [ctx.size_from(size, "a pooled size") for size in ctx.entries(sizes, x.rank - 2)]
    return x.with_shape([*x.dims[:2], *outputs])


def _taps(b: Builder, x: Tensor, sizes: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Input indices as `[taps, outputs]`, and a validity mask: short windows repeat their last."""
    old, new = b.size(x, axis), b.gather(sizes, axis - 2)
    scaled = b.mul(b.range(0, new), old)
    first, last = b.div(scaled, new), b.div(b.add(scaled, b.sub(old, 1)), new)
    places = b.add(b.unsqueeze(b.range(0, b.add(b.div(old, new), 2)), 1), first)
    inside = b.minimum(places, last)
    return inside, b.equal(places, inside)


class MaxUnpool(Composite):
    """Scatters `x` into zeros at the flat `indices`. The optional `shape` is the output's."""

    kernel: Ints
    window: Window

    costly = True

    def decompose(
        self, b: Builder, x: Tensor, indices: Tensor, shape: Tensor | None = None
    ) -> Tensor:
        if shape is None:
            window = self.window
            ends = [
                k - a - z for k, a, z in zip(self.kernel, window.before, window.after, strict=True)
            ]
            starts = b.mul(b.sub(b.sizes(x, 2), 1), b.vector(window.strides))
            shape = b.vector([b.sizes(x, 0, 2), b.add(starts, b.vector(ends))])
        zeros = b.reshape(b.full(shape, 0, x.dtype), [-1])
        flat = b(ScatterElements(0), zeros, b.reshape(indices, [-1]), b.reshape(x, [-1]))
        return b.reshape(flat, shape)
