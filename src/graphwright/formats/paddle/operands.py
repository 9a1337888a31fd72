"""What the readers share: type promotion, scalar operands, layouts and windows."""

from __future__ import annotations

from graphwright.formats.paddle.node import PaddleNode
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.support.axes import resolve_axis
from graphwright.ops.support.channels_last import ImageLayout
from graphwright.ops.support.windows import AutoPad, Window, product

_CHANNELS_LAST = dict.fromkeys(("NCL", "NCW", "NCHW", "NCDHW", "AnyLayout"), False)
_CHANNELS_LAST |= dict.fromkeys(("NLC", "NWC", "NHWC", "NDHWC"), True)


def promoted(b: Builder, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Two operands in their common type. Within a kind of type, a scalar yields to a tensor."""
    if x.dtype is y.dtype:
        return x, y
    if {x.dtype, y.dtype} == {DType.f16, DType.bf16}:
        dtype = DType.f32
    else:
        dtype = max(x, y, key=lambda t: (_kind(t.dtype), t.shape != (), t.dtype.bits)).dtype
    return b.cast(x, dtype), b.cast(y, dtype)


def _kind(dtype: DType) -> int:
    return 1 if dtype.is_integer else 2 if dtype.is_float else 0 if dtype.is_real else 3


def as_float(b: Builder, x: Tensor) -> Tensor:
    return b.cast(x, DType.f32) if x.dtype.is_integral else x


def number(b: Builder, value: Tensor | float, dtype: DType) -> Tensor:
    """A number or a tensor of one element, as a scalar that is cast as C++ would."""
    tensor = value if isinstance(value, Tensor) else b.constant(value)
    known = tensor.fact.scalar
    if known is not None and tensor.fact.size == 1:
        if dtype in (DType.f32, DType.f64) and abs(known) < 3e38:
            return b.constant(known, dtype)
        if dtype.is_integer and abs(known) < float("inf"):
            low, high = dtype.limits  # JSON holds the largest i64 as a float, which is one too high
            if low <= known <= high + 1:
                return b.constant(min(int(known), high), dtype)
    return b.cast(b.scalar(tensor), dtype)


def axis_in(x: Tensor, axis: int) -> int:
    """The axis, counted from the front. A scalar has the axes 0 and -1."""
    return resolve_axis(axis, max(x.rank, 1))


def along(b: Builder, vector: Tensor, x: Tensor, axis: int) -> Tensor:
    """A vector, shaped to broadcast along one axis of `x`."""
    return b.unsqueeze(vector, *range(1, x.rank - axis_in(x, axis)))


def merged(b: Builder, x: Tensor, start: int, stop: int) -> Tensor:
    """`x` with the axes from `start` to before `stop` made one."""
    if stop - start == 1:
        return x
    return b.reshape(
        x, [b.sizes(x, 0, start), product(b, b.sizes(x, start, stop)), b.sizes(x, stop)]
    )


def layout_of(node: PaddleNode, x: Tensor) -> ImageLayout:
    is_last = node.choice("data_format|data_layout", "NCHW", _CHANNELS_LAST)
    node.ignore("data_layout")
    return ImageLayout(x.rank - 2, is_last and x.rank > 2)


def window_of(node: PaddleNode, rank: int) -> Window:
    """The window of a convolution or pool. Paddle drops the dilation when it pads to "same"."""
    strides, dilations, pads = (node.ints(key, ()) for key in ("strides", "dilations", "paddings"))
    meanings: dict[str, AutoPad | None] = {"EXPLICIT": "explicit", "SAME": "same_upper"}
    mode = node.choice("padding_algorithm", "EXPLICIT", meanings | {"VALID": None})
    if mode == "same_upper":
        return Window.of(rank, strides, auto_pad=mode)
    pads = pads if mode else ()
    before, after = (pads[::2], pads[1::2]) if len(pads) == 2 * rank else (pads, pads)
    return Window.of(rank, strides, dilations, before, after)
