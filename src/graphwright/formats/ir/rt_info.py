"""The `rt_info` of an IR model, kept to be written again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from graphwright.graph import Origin
from graphwright.graph.model import Layout
from graphwright.record import Record


class RtInfoElement(Record):
    """An element inside an `rt_info`."""

    tag: str
    attributes: Mapping[str, str]
    children: Sequence[RtInfoElement] = ()


RtInfo: TypeAlias = Sequence[RtInfoElement]
DECOMPRESSION = RtInfoElement("attribute", {"name": "decompression", "version": "0"})
OUR_TAG = "graphwright"
MARKS = f"{OUR_TAG}_workarounds"  # the name of a layer's attribute; OpenVINO ignores it


class RuntimeInfo(Record):
    """The rt_info of a model, its layers and its tensors. Each is kept while its owner exists."""

    model: RtInfo = ()
    layers: Mapping[Origin, RtInfo] = {}
    tensors: Mapping[str, RtInfo] = {}

    def with_layouts(self, layouts: Mapping[str, Layout]) -> RuntimeInfo:
        """Add a layout attribute to each tensor, for OpenVINO's `set_batch` and preprocessing."""
        tensors = dict(self.tensors)
        for name, layout in layouts.items():
            text = f"[{','.join(layout).upper()}]"
            others = (n for n in tensors.get(name, ()) if n.attributes.get("name") != "layout")
            label = RtInfoElement("attribute", {"name": "layout", "version": "0", "layout": text})
            tensors[name] = [*others, label]
        return self.replace(tensors=tensors)
