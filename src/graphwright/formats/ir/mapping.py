"""The .mapping file, which ties the source's tensors to the ports of an IR model."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from graphwright.formats.ir.parse import names_of
from graphwright.formats.ir.writer import IrTarget
from graphwright.formats.output import Progress, replacing
from graphwright.formats.target import Written
from graphwright.graph import Model


class MappedIrTarget(IrTarget):
    """IR, with a .mapping file in the form that Model Optimizer 2022 wrote."""

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        written, mapping = super().write(model, path, progress), path.with_suffix(".mapping")
        with replacing(mapping) as (file,):
            file.write(b'<?xml version="1.0"?>\n' + _mapping_of(path).encode() + b"\n")
        return written.replace(files=(*written.files, mapping))


def _mapping_of(xml: Path) -> str:
    root = ElementTree.Element("mapping")
    for layer in ElementTree.parse(xml).iterfind("layers/layer"):
        name = layer.get("name", "")
        for port in layer.iterfind("output/port"):
            for tensor in names_of(port.get("names", "")):
                entry = ElementTree.SubElement(root, "map")
                ElementTree.SubElement(entry, "framework", name=name, output_port_id=tensor)
                ElementTree.SubElement(entry, "IR", name=name, output_port_id=port.get("id", ""))
    ElementTree.indent(root, "\t")
    return ElementTree.tostring(root, "unicode")
