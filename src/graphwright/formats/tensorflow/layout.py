"""The attributes that describe an image's layout and a sliding window."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode
from graphwright.ops.support.channels_last import ImageLayout
from graphwright.ops.support.windows import Window

_ARE_CHANNELS_LAST = {"NHWC": True, "NCHW": False, "NDHWC": True, "NCDHW": False}


def layout_of(node: TfNode, rank: int) -> ImageLayout:
    return ImageLayout(rank, node.choice("data_format", "NHWC", _ARE_CHANNELS_LAST))


def window_of(node: TfNode, layout: ImageLayout, strides: Sequence[int] | None = None) -> Window:
    """The sliding window given by a node's strides, dilations and padding attributes."""
    ones = (1,) * (layout.rank + 2)
    given: Sequence[int] = node.ints("strides") if strides is None else strides
    steps = layout.spatial("strides", given, 1)
    dilations = layout.spatial("dilations", node.ints("dilations", ()) or ones, 1)
    pads = node.ints("explicit_paddings", ())
    padding = node.choice("padding", "", {name: name for name in ("VALID", "SAME", "EXPLICIT")})
    if padding == "SAME":
        return Window.of(layout.rank, steps, dilations, auto_pad="same_upper")
    if padding == "VALID":
        return Window.of(layout.rank, steps, dilations)
    before, after = (layout.spatial("pads", pads[side::2], 0) for side in (0, 1))
    return Window.of(layout.rank, steps, dilations, before, after)
