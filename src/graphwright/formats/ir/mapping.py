"""The .mapping file, which ties the source's tensors to the ports of an IR model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from xml.etree import ElementTree

from graphwright.formats.ir.parse import names_of
from graphwright.formats.ir.writer import IrTarget


class MappedIrTarget(IrTarget):
    """IR, with a .mapping file in the form that Model Optimizer 2022 wrote."""

    def companions(self) -> Mapping[str, Callable[[bytes], bytes]]:
        return {".mapping": _mapping_of}


def _mapping_of(xml: bytes) -> bytes:
    root = ElementTree.Element("mapping")
    for layer in ElementTree.fromstring(xml).iterfind("layers/layer"):
        name = layer.get("name", "")
        for port in layer.iterfind("output/port"):
            for tensor in names_of(port.get("names", "")):
                entry = ElementTree.SubElement(root, "map")
                ElementTree.SubElement(entry, "framework", name=name, output_port_id=tensor)
                ElementTree.SubElement(entry, "IR", name=name, output_port_id=port.get("id", ""))
    ElementTree.indent(root, "\t")
    return f'<?xml version="1.0"?>\n{ElementTree.tostring(root, "unicode")}\n'.encode()
