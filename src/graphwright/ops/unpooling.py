"""Putting the elements of windows back into an image."""

from __future__ import annotations

from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.graph import Fact, Inference, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.checked import CheckedComposite
from graphwright.ops.composite import Composite
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.windows import Ints, Window, pad_spatial, product

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class MaxUnpool(Composite):
    """Zeros, with `x` at `indices` of the flat output. `shape` is the output's, if it is given."""

    kernel: Ints
    window: Window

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


class Col2Im(CheckedComposite):
    """Sums the patches `[N, channels * taps, windows]` into an image of these spatial sizes."""

    window: Window

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor, kernel: Tensor) -> Tensor:
        window = self.window
        before, after = b.vector(window.before), b.vector(window.after)
        padded = b.add(sizes, b.add(before, after))
        spans = b.add(b.mul(b.sub(kernel, 1), b.vector(window.dilations)), 1)
        outputs = b.add(b.div(b.sub(padded, spans), b.vector(window.strides)), 1)
        index = b.constant(0)
        for axis, places in enumerate(window.places(b, kernel, outputs)):
            index = b.add(b.mul(index, b.gather(padded, axis)), places)
        taps = product(b, kernel)
        planes = [b.size(x, 0), b.div(b.size(x, 1), taps)]
        flat = b.vector([*planes, b.mul(taps, b.size(x, 2))])
        zeros = b.full([*planes, product(b, padded)], 0, x.dtype)
        index = b.expand(b.reshape(index, [-1]), flat)
        sums = b(ScatterElements(2, "add"), zeros, index, b.reshape(x, flat))
        image = b.reshape(sums, [*planes, padded])
        return pad_spatial(b, image, b.sub(0, before), b.sub(0, after))

    def infer(self, ctx: Inference, x: Fact, sizes: Fact, kernel: Fact) -> Fact:
        batch, depth, windows = ctx.ranked(x, 3, "the input")
        image, block = (
            tuple(ctx.size_from(n, "a size") for n in ctx.entries(fact, self.window.rank))
            for fact in (sizes, kernel)
        )
        ctx.require(taps := element_count(block), ">=", 1, "a block cannot be empty")
        ctx.require(depth, "is a multiple of", taps, "each channel needs a whole block")
        expected = element_count(self.window.output_sizes(image, block))
        ctx.same(windows, expected, "the blocks of the input and of the image")
        return x.with_shape([batch, dims.floordiv(depth, taps), *image])
