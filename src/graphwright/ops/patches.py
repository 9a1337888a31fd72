"""Conversions between an image and its sliding-window patches: im2col and col2im."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Fact, Inference, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.composite import Composite
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.support.checked import CheckedComposite
from graphwright.ops.support.windows import Window, pad_spatial, product

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class Col2Im(CheckedComposite):
    """Sums patches `[N, channels * kernel elements, windows]` into an image of spatial `sizes`."""

    window: Window

    costly = True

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
        ctx.require(depth, "is a multiple of", taps, "the block size must divide input dim 1")
        expected = element_count(self.window.output_sizes(image, block))
        ctx.same(windows, expected, "the block counts of the input and the image")
        return x.with_shape([batch, dims.floordiv(depth, taps), *image])


class ExtractImagePatches(Composite):
    """im2col: each window of [N, C, H, W] becomes channels, in (row, column, channel) order."""

    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    rates: tuple[int, ...]
    auto_pad: str  # valid, same_upper or same_lower

    costly = True

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        settings = self.sizes, self.strides, self.rates
        if any(len(pair) != 2 or min(pair) < 1 for pair in settings):
            raise InvalidModel("sizes, strides and rates must each be two positive numbers")
        if self.auto_pad not in ("valid", "same_upper", "same_lower"):
            raise InvalidModel(f"auto_pad cannot be {self.auto_pad!r}")
        images, channels, *grid = ctx.ranked(x, 4, "the input")
        counts = [
            dims.ceildiv(dims.maximum(size - reach * (self.auto_pad == "valid"), 0), stride)
            for size, reach, stride in zip(grid, self._reaches, self.strides, strict=True)
        ]
        return x.with_shape([images, channels * element_count(self.sizes), *counts])

    @property
    def _reaches(self) -> list[int]:
        """The dilated kernel size minus 1, for each spatial axis."""
        return [(size - 1) * rate for size, rate in zip(self.sizes, self.rates, strict=True)]

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        if self.auto_pad != "valid":
            before, after = [], []
            for axis, reach, stride in zip((2, 3), self._reaches, self.strides, strict=True):
                size = b.size(x, axis)
                last = b.mul(b.sub(b.div(b.add(size, stride - 1), stride), 1), stride)
                total = b.maximum(b.sub(b.add(last, reach + 1), size), 0)
                before.append(b.div(b.add(total, int(self.auto_pad == "same_lower")), 2))
                after.append(b.sub(total, before[-1]))
            x = b.pad(x, [0, 0, *before], [0, 0, *after])

        def shifted(x: Tensor, side: int, tap: int) -> Tensor:
            start = tap * self.rates[side]
            return b.slice(
                x, 2 + side, start, start - self._reaches[side] or None, self.strides[side]
            )

        taps = itertools.product(*map(range, self.sizes))
        return b.concat([shifted(shifted(x, 0, row), 1, column) for row, column in taps], 1)
