"""Writing a model as IR version 11: an .xml file, and its weights in a .bin file."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from pathlib import Path

from graphwright.formats.exporting.lowering import lower
from graphwright.formats.exporting.target import Target, Written
from graphwright.formats.io.atomic_write import Progress, replacing_model
from graphwright.formats.ir.binary import WeightStore
from graphwright.formats.ir.document import Document
from graphwright.formats.ir.fp16 import precision_sensitive
from graphwright.formats.ir.layers import FORMAT, WRITERS, LayerBuilder
from graphwright.graph import DType, Fact, Graph, Model, Op, Parameter


class IrTarget(Target):
    """With `fp16`, f32 weights are stored as f16, but for the constants named in `keep_f32`."""

    fp16: bool = False
    keep_f32: Container[str] = ()

    format = FORMAT

    def supports(self, kind: type[Op]) -> bool:
        return WRITERS.get(kind) is not None

    def companions(self) -> Mapping[str, Callable[[bytes], bytes]]:
        """More files, by suffix. Each is made from the XML, and replaced together with it."""
        return {}

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        graph = model.graph
        lower(graph, FORMAT, WRITERS.get, LayerBuilder)
        _separate_outputs(graph)
        constants = [t for node in graph.walk() for t in node.outputs if t.weight is not None]
        fp16_constants = set(constants) - precision_sensitive(graph) if self.fp16 else set()
        fp16_constants = {
            t for t in fp16_constants if not any(name in self.keep_f32 for name in t.names)
        }
        files = path, *map(path.with_suffix, [".bin", *self.companions()])
        with replacing_model(model, *files) as (xml, weights, *others):
            total = sum(tensor.weight.nbytes for tensor in constants if tensor.weight)
            document = Document(WeightStore(weights, total, progress), fp16_constants)
            xml.write(text := document.text(model).encode())
            for file, derive in zip(others, self.companions().values(), strict=True):
                file.write(derive(text))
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
