"""Conv and ConvTranspose, in channels-first layout."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, cast

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Array, Fact, Inference, Op, Shape, Tensor
from graphwright.ops.support.checked import check_inputs
from graphwright.ops.support.precision import widened
from graphwright.ops.support.windows import Ints, Window, as_ints, box, image_dims, pad_spatial

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

_BLOCK = 1 << 22  # elements in the im2col buffer of one matrix product


class Convolution(Op):
    """Convolves `x` by `weights` in groups, plus an optional `bias` per output channel."""

    window: Window
    groups: int = 1

    costly = True

    def check_channels(self, ctx: Inference, grouped: dims.Dim) -> None:
        if self.groups < 1:
            raise InvalidModel(f"groups must be positive, but is {self.groups}")
        ctx.require(grouped, "is a multiple of", self.groups, "groups must divide the channels")

    @staticmethod
    def biased(ctx: Inference, channels: dims.Dim, bias: Fact | None) -> dims.Dim:
        if bias is None:
            return channels
        return ctx.same(channels, ctx.ranked(bias, 1, "the bias")[0], "the channels and the biases")

    def add_bias(self, b: Builder, y: Tensor, bias: Tensor | None) -> Tensor:
        return b.add(y, b.unsqueeze(bias, 0, *range(2, self.window.rank + 2))) if bias else y


class Conv(Convolution, conforms=True):
    """The weights are `[outputs, inputs / groups, *kernel]`."""

    def infer(self, ctx: Inference, x: Fact, weights: Fact, bias: Fact | None = None) -> Fact:
        batch, channels, sizes = image_dims(ctx, x, self.window, "the input")
        filters, depth, kernel = image_dims(ctx, weights, self.window, "the weights")
        self.check_channels(ctx, filters)
        ctx.same(channels, depth * self.groups, "the channels of the input and of the weights")
        outputs = self.window.output_sizes(sizes, kernel)
        if self.window.auto_pad == "explicit":
            for size in outputs:
                ctx.require(size, ">=", 1, f"the kernel must fit in {x}, with its padding")
        dtype = ctx.same_type(x, weights, bias or x)
        return Fact(dtype, [batch, self.biased(ctx, filters, bias), *outputs])

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        check_inputs(self, x, weights, bias)
        patches = self.window.patches(widened(x), weights.shape[2:])
        y = self._product(patches, widened(weights))
        return _biased_and_cast(y, bias, x)

    def _product(self, patches: Array, weights: Array) -> Array:
        """im2col and matmul, a block of rows at a time. A 1x1 kernel at stride 1 needs no copy."""
        batch, filters, depth = len(patches), len(weights), prod(weights.shape[1:])
        rows, *others = patches.shape[weights.ndim :]
        matrices = weights.reshape(self.groups, filters // self.groups, depth)
        width = prod(others)
        y = np.empty((batch, *matrices.shape[:2], rows * width), patches.dtype)
        step = max(1, _BLOCK * rows // max(1, patches.size))
        for start in range(0, rows, step):
            stop = min(start + step, rows)
            block = box(patches, (start, *[0] * len(others)), (stop, *others))
            columns = block.reshape(batch, self.groups, depth, (stop - start) * width)
            np.matmul(matrices, np.ascontiguousarray(columns), y[..., start * width : stop * width])
        return y.reshape(batch, filters, rows, *others)


def _biased_and_cast(y: Array, bias: Array | None, x: Array) -> Array:
    if bias is not None:
        y += widened(bias).reshape(-1, *[1] * (y.ndim - 2))
    return y.astype(x.dtype, copy=False)


class ConvTranspose(Convolution, conforms=True):
    """The gradient of Conv. The weights are `[inputs, outputs / groups, *kernel]`.

    The window's pads crop the output, and `output_padding` extends its upper end. The optional
    `sizes` input sets the output's spatial sizes by moving that end. "Same" padding requires it.
    """

    output_padding: Ints = ()

    @property
    def extension(self) -> Ints:
        return self.output_padding or (0,) * self.window.rank

    def infer(
        self,
        ctx: Inference,
        x: Fact,
        weights: Fact,
        bias: Fact | None = None,
        sizes: Fact | None = None,
    ) -> Fact:
        batch, channels, inputs = image_dims(ctx, x, self.window, "the input")
        depth, filters, kernel = image_dims(ctx, weights, self.window, "the weights")
        self.check_channels(ctx, ctx.same(channels, depth, "the channels of input and weights"))
        if sizes is None and self.window.auto_pad != "explicit":
            raise InvalidModel("automatic padding needs the sizes of the output")
        outputs = ctx.entries(sizes, len(kernel)) if sizes else self._cropped(inputs, kernel)
        shape = [batch, self.biased(ctx, filters * self.groups, bias)]
        shape += [ctx.size_from(size, "a size of the output") for size in outputs]
        return Fact(ctx.same_type(x, weights, bias or x), shape)

    def evaluate(
        self, x: Array, weights: Array, bias: Array | None = None, sizes: Array | None = None
    ) -> Array:
        check_inputs(self, x, weights, bias, sizes)
        (batch, channels), inputs, kernel = x.shape[:2], x.shape[2:], weights.shape[2:]
        depth, window = channels // self.groups, self.window
        matrices = widened(weights).reshape(self.groups, depth, prod(weights.shape[1:]))
        columns = matrices.swapaxes(1, 2) @ widened(x).reshape(
            batch, self.groups, depth, prod(inputs)
        )
        patches = columns.reshape(batch, self.groups * weights.shape[1], *kernel, *inputs)
        outputs = self._cropped(inputs, kernel) if sizes is None else tuple(sizes.tolist())
        before = cast(Ints, self._crops(inputs, kernel, outputs)[0])
        stops = np.add(before, cast(Ints, outputs))
        whole = np.maximum(cast(Ints, self._uncropped(inputs, kernel)), stops)
        y = np.zeros((*patches.shape[:2], *whole), patches.dtype)
        for tap in np.ndindex(kernel):
            starts = np.multiply(tap, window.dilations)
            places = box(y, starts, starts + np.multiply(inputs, window.strides), window.strides)
            places += patches[(slice(None), slice(None), *tap)]
        return _biased_and_cast(box(y, before, stops), bias, x)

    def without_sizes(
        self, b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None, sizes: Tensor
    ) -> Tensor:
        """Builds the same result from a ConvTranspose that has no `sizes` input."""
        window = self.window
        if sizes.fact.entries is not None and x.shape and weights.shape:
            before, after = map(
                as_ints, self._crops(x.dims[2:], weights.dims[2:], sizes.fact.entries)
            )
            if before is not None and after is not None:
                ends = np.subtract(self.extension, after)
                if (ends < window.strides).all():
                    fixed = window.with_pads(before, np.maximum(-ends, 0).tolist())
                    extension = tuple(np.maximum(ends, 0).tolist())
                    return b(ConvTranspose(fixed, self.groups, extension), x, weights, bias)
        # A kernel that is shorter than its stride would give an empty image a negative size.
        spans = as_ints(window.spans(weights.dims[2:])) if weights.shape else None
        gaps = np.maximum(np.subtract(window.strides, spans or window.strides), 0).tolist()
        padding = tuple(gaps) if any(gaps) else ()
        whole = b(ConvTranspose(window.with_pads(), self.groups, padding), x, weights)
        excess, first = b.sub(b.sizes(whole, 2), sizes), b.vector(window.before)
        if window.auto_pad != "explicit":
            extension = np.subtract(self.extension, gaps).tolist()
            first, _ = window.halved(b, b.add(excess, b.vector(extension)))
        return self.add_bias(b, pad_spatial(b, whole, b.sub(0, first), b.sub(first, excess)), bias)

    def _uncropped(self, inputs: Shape, kernel: Shape) -> Shape:
        window = self.window
        axes = zip(inputs, window.strides, window.spans(kernel), self.extension, strict=True)
        return tuple((size - 1) * stride + span + more for size, stride, span, more in axes)

    def _cropped(self, inputs: Shape, kernel: Shape) -> Shape:
        axes = zip(
            self._uncropped(inputs, kernel), self.window.before, self.window.after, strict=True
        )
        return tuple(size - before - after for size, before, after in axes)

    def _crops(self, inputs: Shape, kernel: Shape, outputs: Shape) -> tuple[Shape, Shape]:
        """The crop at each end that gives these output sizes. A negative upper crop pads."""
        totals = [a - b for a, b in zip(self._uncropped(inputs, kernel), outputs, strict=True)]
        window = self.window
        before = window.before if window.auto_pad == "explicit" else window.halves(totals)[0]
        return before, tuple(total - first for total, first in zip(totals, before, strict=True))
