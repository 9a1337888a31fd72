"""The .mapping file, which maps source tensor names to the ports of an IR model."""

from __future__ import annotations

from xml.etree import ElementTree

from graphwright.formats.ir.parse import names_of


def mapping_of(xml: bytes) -> bytes:
    """The .mapping file for an IR's XML, in the format of Model Optimizer 2022."""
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
