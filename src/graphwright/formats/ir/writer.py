"""Writing a model as IR version 11: an .xml file, and its weights in a .bin file."""

from __future__ import annotations

from collections.abc import Container
from pathlib import Path

from graphwright.formats.exporting.lowering import lower
from graphwright.formats.exporting.target import Target, Written
from graphwright.formats.exporting.workarounds import Catalogue
from graphwright.formats.io.atomic_write import Progress, replacing_model
from graphwright.formats.ir.binary import WeightStore
from graphwright.formats.ir.document import Document
from graphwright.formats.ir.fp16 import Fp16Constant, precision_sensitive
from graphwright.formats.ir.layers import FORMAT, WRITERS, LayerBuilder
from graphwright.graph import Constant, DType, Fact, Graph, Model, Op, Parameter


class IrTarget(Target):
    """The IR target. With `fp16`, f32 weights are stored as f16, except those in `keep_f32`."""

    mapping: bool = False
    keep_f32: Container[str] = ()

    format, writers = FORMAT, WRITERS
    workarounds = Catalogue("graphwright.formats.ir.workarounds")
    is_reshapeable = True

    def supports(self, kind: type[Op]) -> bool:
        return self.writer_of(kind) is not None

    def lower(self, model: Model) -> None:
        lower(model.graph, FORMAT, self.writer_of, LayerBuilder)
        _separate_outputs(model.graph)

    def reduce_precision(self, model: Model) -> None:
        sensitive = precision_sensitive(model.graph)
        for node in model.graph.walk():
            if (
                isinstance(node.op, Constant)
                and node.output not in sensitive
                and not any(name in self.keep_f32 for name in node.output.names)
            ):
                node.op = Fp16Constant(node.op.weight)

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        files = path, *map(path.with_suffix, [".bin", ".mapping"] if self.mapping else [".bin"])
        total = sum(n.op.weight.nbytes for n in model.graph.walk() if isinstance(n.op, Constant))
        with replacing_model(model, *files) as (xml, weights, *mapping):
            document = Document(WeightStore(weights, total, progress))
            xml.write(text := document.text(model).encode())
            for file in mapping:
                from graphwright.formats.ir.mapping import mapping_of

                file.write(mapping_of(text))
        return Written(files, f"OpenVINO {document.oldest_release}")


def _separate_outputs(graph: Graph) -> None:
    """Give each input and output its own tensor: OpenVINO mixes up the names of a shared one."""
    b = LayerBuilder(graph)
    owners = {tensor: p.name for tensor, p in zip(graph.inputs, graph.parameters, strict=True)}
    for result, name in zip(graph.results, graph.output_names, strict=True):
        (tensor,) = result.inputs
        if owners.setdefault(tensor, name) == name:
            continue
        fact = tensor.fact
        if isinstance(tensor.op, Parameter) and tensor.op.declared.static_shape is None:
            # The CPU plugin drops a Convert here, and then returns garbage once the input shrinks.
            shape = b.emit("ShapeOf", 1, [tensor], [Fact(DType.i64, fact.shape and [fact.rank])])
            result.rewire(b.emit("Reshape", 1, [tensor, *shape], [fact], special_zero=False))
        else:
            result.rewire(b.emit("Convert", 1, [tensor], [fact], destination_type=fact.dtype))
