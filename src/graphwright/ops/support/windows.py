"""Sliding-window geometry for convolution and pooling: strides, dilations and padding."""

from __future__ import annotations

from collections.abc import Sequence
from operator import ge
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, Fact, Inference, Shape, Tensor
from graphwright.ops.reductions import ReduceProd
from graphwright.record import Record

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder, Sizes

AutoPad = Literal["explicit", "same_upper", "same_lower"]
Ints = tuple[int, ...]

_ONNX_AUTO_PADS: dict[str, AutoPad] = {
    "": "explicit",
    "NOTSET": "explicit",
    "VALID": "explicit",
    "SAME_UPPER": "same_upper",
    "SAME_LOWER": "same_lower",
}


class Window(Record):
    """Strides, dilations and padding, with one entry per spatial axis. Build it with `Window.of`.

    The "same" modes pad just enough for `ceil(size / stride)` outputs, and put an odd remainder at
    the upper or lower end. In those modes, `before` and `after` are zeros.
    """

    strides: Ints
    dilations: Ints
    before: Ints
    after: Ints
    auto_pad: AutoPad = "explicit"

    @staticmethod
    def of(
        rank: int,
        strides: Sequence[int] = (),
        dilations: Sequence[int] = (),
        before: Sequence[int] = (),
        after: Sequence[int] = (),
        auto_pad: AutoPad = "explicit",
    ) -> Window:
        """`rank` is the number of spatial axes. Defaults: stride 1, dilation 1 and no padding."""
        if rank < 1:
            raise InvalidModel("the input needs a batch, channels and at least one spatial axis")
        if auto_pad != "explicit":
            before = after = ()
        return Window(
            per_axis("strides", strides, rank, least=1),
            per_axis("dilations", dilations, rank, least=1),
            per_axis("pads", before, rank, least=0),
            per_axis("pads", after, rank, least=0),
            auto_pad,
        )

    @property
    def rank(self) -> int:
        return len(self.strides)

    @property
    def is_dilated(self) -> bool:
        return max(self.dilations) > 1

    @property
    def is_padded(self) -> bool:
        return self.auto_pad != "explicit" or any(self.before + self.after)

    def with_pads(self, before: Sequence[int] = (), after: Sequence[int] = ()) -> Window:
        return Window.of(self.rank, self.strides, self.dilations, before, after)

    def spans(self, kernel: Shape) -> Shape:
        """The effective kernel size on each axis, including dilation."""
        return tuple((k - 1) * d + 1 for k, d in zip(kernel, self.dilations, strict=True))

    def pads(self, sizes: Shape, kernel: Shape) -> tuple[Shape, Shape]:
        """The padding before and after an input of these spatial sizes."""
        if self.auto_pad == "explicit":
            return self.before, self.after
        axes = zip(sizes, self.spans(kernel), self.strides, strict=True)
        return self.halves([span - 1 - dims.mod(size - 1, stride) for size, span, stride in axes])

    def halves(self, totals: Sequence[Dim]) -> tuple[Shape, Shape]:
        """Split each axis's total padding into before and after. A negative total counts as 0."""
        wholes = [dims.maximum(total, 0) for total in totals]
        small = tuple(dims.floordiv(whole, 2) for whole in wholes)
        large = tuple(whole - half for whole, half in zip(wholes, small, strict=True))
        return (small, large) if self.auto_pad == "same_upper" else (large, small)

    def explicit(self, sizes: Shape, kernel: Shape) -> Window | None:
        """The same window with explicit padding, or None if the padding is not constant."""
        before, after = map(as_ints, self.pads(sizes, kernel))
        return None if before is None or after is None else self.with_pads(before, after)

    def for_rounding_up(self, x: Tensor, kernel: Ints) -> Window:
        """The window of a pool that rounds its size up, even after "same" padding.

        Only a stride above the span leaves a rest to round, and that needs explicit padding.
        """
        if self.auto_pad == "explicit":
            return self
        spans = cast(Ints, self.spans(per_axis("kernel sizes", kernel or (0,), self.rank, least=1)))
        if all(map(ge, spans, self.strides)):
            return self
        is_ranked = len(x.shape or ()) == self.rank + 2
        if not is_ranked or (explicit := self.explicit(x.dims[2:], kernel)) is None:
            raise Unsupported(
                "its padding depends on sizes that are not known", "Give them with --input."
            )
        return explicit

    def output_sizes(self, sizes: Shape, kernel: Shape) -> Shape:
        if self.auto_pad != "explicit":
            return tuple(map(dims.ceildiv, sizes, self.strides))
        axes = zip(sizes, self.before, self.after, self.spans(kernel), self.strides, strict=True)
        return tuple(dims.floordiv(n + a + z - span, stride) + 1 for n, a, z, span, stride in axes)

    def patches(self, x: Array, kernel: Ints, fill: float = 0) -> Array:
        """An im2col view of the padded input, with the shape `[N, C, *kernel, *outputs]`."""
        before, after = cast("tuple[Ints, Ints]", self.pads(x.shape[2:], kernel))
        outputs = cast(Ints, self.output_sizes(x.shape[2:], kernel))
        if any(before + after):
            x = framed(x, before, after, fill)
        steps = np.array(x.strides[2:])
        strides = (*x.strides[:2], *steps * self.dilations, *steps * self.strides)
        shape = (*x.shape[:2], *kernel, *outputs)
        return np.lib.stride_tricks.as_strided(x, shape, strides, writeable=False)

    def padded(self, b: Builder, x: Tensor, kernel: Sizes, fill: float = 0) -> Tensor:
        """Apply the padding with an explicit Pad, for a target op that cannot express it."""
        before: Sizes = self.before
        after: Sizes = self.after
        if self.auto_pad != "explicit":
            strides, last = b.vector(self.strides), b.maximum(b.sub(b.sizes(x, 2), 1), 0)
            overhang = b.sub(last, b.mul(b.div(last, strides), strides))
            reach = b.mul(b.sub(b.vector(kernel), 1), b.vector(self.dilations))
            before, after = self.halved(b, b.sub(reach, overhang))
        return pad_spatial(b, x, before, after, fill)

    def places(self, b: Builder, kernel: Tensor, outputs: Tensor) -> list[Tensor]:
        """For each axis, the taps' coordinates in the padded input, as `[taps, outputs]`."""
        grids = coordinates(b, kernel, self.rank), coordinates(b, outputs, self.rank)
        axes = zip(*grids, self.dilations, self.strides, strict=True)
        return [b.add(b.unsqueeze(b.mul(tap, d), 1), b.mul(at, s)) for tap, at, d, s in axes]

    def halved(self, b: Builder, totals: Tensor) -> tuple[Tensor, Tensor]:
        """Like `halves`, but builds nodes that split the padding at run time."""
        wholes = b.maximum(totals, 0)
        small = b.div(wholes, 2)
        large = b.sub(wholes, small)
        return (small, large) if self.auto_pad == "same_upper" else (large, small)


def onnx_window(rank: int, auto_pad: str, pads: Ints, strides: Ints, dilations: Ints) -> Window:
    """A Window from ONNX's attributes. Shared by the ONNX readers and the dialect ops."""
    if auto_pad not in _ONNX_AUTO_PADS:
        choices = ", ".join(filter(None, _ONNX_AUTO_PADS))
        raise Unsupported(f"auto_pad is {auto_pad!r}, which is none of {choices}")
    pads = per_axis("pads", pads, 2 * rank, least=0)
    ends = ((), ()) if auto_pad == "VALID" else (pads[:rank], pads[rank:])
    return Window.of(rank, strides, dilations, *ends, _ONNX_AUTO_PADS[auto_pad])


def per_axis(what: str, values: Sequence[int], rank: int, *, least: int) -> Ints:
    """Validate an attribute with one value per spatial axis. If empty, each value is `least`."""
    if len(values) not in (0, rank) or any(value < least for value in values):
        raise InvalidModel(f"the {what} must be {rank} numbers, each >= {least}: {list(values)}")
    return tuple(values) or (least,) * rank


def as_ints(sizes: Sequence[Dim]) -> Ints | None:
    return cast(Ints, tuple(sizes)) if all(isinstance(size, int) for size in sizes) else None


def image_dims(ctx: Inference, x: Fact, window: Window, what: str) -> tuple[Dim, Dim, Shape]:
    """Split a shape into its first two dims (such as batch and channels) and its spatial dims."""
    shape = ctx.ranked(x, window.rank + 2, what)
    return shape[0], shape[1], shape[2:]


def pad_spatial(b: Builder, x: Tensor, before: Sizes, after: Sizes, fill: float = 0) -> Tensor:
    return b.pad(x, [0, 0, b.vector(before)], [0, 0, b.vector(after)], fill)


def product(b: Builder, sizes: Tensor) -> Tensor:
    return b.reduce(ReduceProd, sizes, [0])


def coordinates(b: Builder, sizes: Tensor, rank: int) -> list[Tensor]:
    """A flattened meshgrid of `sizes`: one vector of coordinates per axis."""
    counts = [b.range(0, b.gather(sizes, axis)) for axis in range(rank)]
    lines = [b.unsqueeze(count, *range(1, rank - axis)) for axis, count in enumerate(counts)]
    return [b.reshape(b.expand(line, sizes), [product(b, sizes)]) for line in lines]


def flat_channels(b: Builder, x: Tensor) -> Tensor:
    """Flatten the spatial axes: `[N, C, ...]` becomes `[N, C, -1]`."""
    return b.reshape(x, [b.sizes(x, 0, 2), product(b, b.sizes(x, 2))])


def box(x: Array, *bounds: Ints | Array) -> Array:
    """Slice the trailing axes. `bounds` is the starts, the stops and optionally the steps."""
    index: list[Any] = [..., *map(slice, *bounds)]
    view: Array = x[tuple(index)]
    return view


def framed(x: Array, before: Ints, after: Ints, fill: float) -> Array:
    sizes = np.add(before, x.shape[2:])
    frame = np.full((*x.shape[:2], *sizes + after), fill, x.dtype)
    box(frame, before, sizes)[...] = x
    return frame
