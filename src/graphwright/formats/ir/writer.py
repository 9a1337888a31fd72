"""Writing a model as IR version 11: an .xml file, and its weights in a .bin file."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from graphwright.errors import Unsupported
from graphwright.formats.exporting.lowering import Lowerer, Patch, lower
from graphwright.formats.exporting.target import Target, Written
from graphwright.formats.exporting.workarounds import Catalogue, is_older
from graphwright.formats.io.atomic_write import Progress, replacing_model
from graphwright.formats.ir.binary import WeightStore
from graphwright.formats.ir.companions import changed_companions
from graphwright.formats.ir.document import Document
from graphwright.formats.ir.fp16 import store_as_fp16
from graphwright.formats.ir.layers import FORMAT, WRITERS, DryRun, LayerBuilder, TooNew, too_new
from graphwright.graph import Constant, DType, Fact, Graph, Model, Node, Op, Parameter
from graphwright.ops.composite import Composite
from graphwright.passes.precision.pins import Pins

if TYPE_CHECKING:
    from graphwright.passes.compression.plan import Reader


class IrTarget(Target):
    """The IR target. With `fp16`, f32 weights are stored as f16."""

    mapping: bool = False

    format, writers = FORMAT, WRITERS
    workarounds = Catalogue("graphwright.formats.ir.workarounds")
    is_reshapeable = True
    has_variables = True

    def supports(self, kind: type[Op]) -> bool:
        return self.writer_of(kind) is not None and WRITERS.is_available(kind, self.release)

    def is_legal(self, node: Node) -> bool:
        """Ask the op's writer, and discard what it builds."""
        writer = self._writer(type(node.op))
        if writer is None:
            return False
        with DryRun(node, self.release) as b:
            try:
                return writer(b, node.op, *node.arguments) is not None
            except Unsupported as error:
                return not isinstance(error, TooNew)  # lowering reports any other refusal

    def quantized_reader(self) -> Reader:
        from graphwright.formats.ir.compressed import read_quantized

        return read_quantized

    def lower(self, model: Model, patch: Patch | None = None) -> None:
        lower(model.graph, FORMAT, self._writer, partial(LayerBuilder, release=self.release), patch)
        _separate_outputs(model.graph)

    def reduce_precision(self, model: Model, pins: Pins) -> None:
        store_as_fp16(model.graph, pins)

    def write(self, model: Model, path: Path, progress: Progress | None = None) -> Written:
        files = path, *map(path.with_suffix, [".bin", ".mapping"] if self.mapping else [".bin"])
        total = sum(n.op.weight.nbytes for n in model.graph.walk() if isinstance(n.op, Constant))
        changes = changed_companions(model, path)
        beside = {file: content for file, content in changes.items() if content is not None}
        stale = [file for file in changes if file not in beside]
        with replacing_model(model, *files, *beside, stale=stale) as opened:
            xml, weights, *mapping = opened[: len(files)]
            for file, content in zip(opened[len(files) :], beside.values(), strict=True):
                file.write(content)
            document = Document(WeightStore(weights, total, progress))
            xml.write(text := document.text(model).encode())
            if self.release and is_older(self.release, document.oldest_release):
                raise too_new("the model", document.oldest_release, self.release)
            for file in mapping:
                from graphwright.formats.ir.mapping import mapping_of

                file.write(mapping_of(text))
        return Written((*files, *beside), f"OpenVINO {document.oldest_release}")

    def _writer(self, kind: type[Op]) -> Lowerer | None:
        """None for a composite that the release lacks. Any other op reports what it needs."""
        is_lacking = issubclass(kind, Composite) and not self.supports(kind)
        return None if is_lacking else self.writer_of(kind)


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
