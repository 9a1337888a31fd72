"""Reading a TensorFlow model: from its file to the source graph that is cut and imported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from graphwright.errors import InvalidModel, UsageError
from graphwright.formats.importing.cutting import remove_unused_helpers
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceGraph
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.tensorflow import interface
from graphwright.formats.tensorflow.files import Source, open_source
from graphwright.formats.tensorflow.handles import drop_handles
from graphwright.formats.tensorflow.importer import TensorFlowImporter
from graphwright.formats.tensorflow.library import (
    Library,
    has_dataflow_control,
    hide_unused_outputs,
)
from graphwright.formats.tensorflow.operations import (
    AttrValues,
    Operation,
    ancestors,
    is_write,
    producers_of,
)
from graphwright.graph import Model, Node

if TYPE_CHECKING:
    from graphwright.formats.tensorflow.structuring import Structure


def read_tensorflow(file: ModelFile, request: Request) -> Model:
    source = open_source(file, request.options, is_cut=bool(request.outputs))
    for path in source.checkpoint_files():
        file.files.add(path)
    if not source.graph.node:
        raise InvalidModel("the file is incomplete: its graph has no nodes")
    graph = _Graph(source)
    cut, outputs = graph.places(request) if request.names_places else ((), ())
    importer = TensorFlowImporter(request, source, graph.library, graph.parsed)
    model = importer.build_model(graph.source_graph(cut, outputs))
    drop_handles(model.graph, from_outputs=not outputs and source.signature is None)
    remove_unused_helpers(model.graph)
    _attend_to_rounding(model)
    return model


def _attend_to_rounding(model: Model) -> None:
    """For two ops, the last bits of ordinary data can change a result."""
    nodes: dict[str, list[Node]] = defaultdict(list)
    for node in model.graph.walk():
        nodes[node.op.kind].append(node)
    if crops := nodes["CropAndResize"]:
        from graphwright.formats.tensorflow.crops import steady_predicted_crops

        steady_predicted_crops(model, crops)
    if quantisers := nodes["FakeQuantize"]:
        from graphwright.formats.tensorflow.ties import note_likely_ties

        note_likely_ties(model, quantisers)


class _Graph:
    def __init__(self, source: Source) -> None:
        self.library = Library(source.graph.library)
        self.parsed = self.library.parse(source.graph.node)
        self._signature = interface.Signature(source.signature)
        self._version = source.graph.versions.producer

    def places(self, request: Request) -> tuple[Sequence[str], Sequence[str]]:
        """Resolve a request's names to the tensors to cut at: (inputs, outputs)."""
        from graphwright.formats.importing.name_resolution import resolve

        structure = self._structure(())
        operations = structure.operations if structure else self.parsed
        hidden = structure.inside_loops if structure else []
        flat = [*self.library.flatten([*operations, *self._signature.output_aliases]), *hidden]
        source_graph, request = resolve(self._source_graph(flat, ()), request.replace(shapes=()))
        cut = [source_graph.edges.get(spec.name, spec.name) for spec in request.inputs]
        outputs = list(request.outputs)
        for name in {*cut, *outputs} & producers_of(hidden).keys():
            raise UsageError(f"{name!r} is inside a loop, where a model cannot be cut")
        consumers = {
            node.origin: node
            for node in source_graph.nodes
            if source_graph.edges.keys() & node.inputs
        }
        for op in operations:
            if op.origin in consumers:
                if structure and structure.is_conditional(op):
                    raise UsageError(f"{op.origin} is inside a branch", "Name a tensor instead.")
                cut += op.outputs
        return cut, outputs

    def source_graph(self, cut: Sequence[str], outputs: Sequence[str]) -> SourceGraph[AttrValues]:
        """The source graph that the named tensors need. `outputs` defaults to the model's own."""
        structure, signature = self._structure(set(cut)), self._signature
        operations = structure.operations if structure else self.parsed
        outputs = outputs or signature.outputs
        if not outputs:
            read = {name for op in self.parsed for name in op.sources}
            unconditional = [
                op for op in operations if not (structure and structure.is_conditional(op))
            ]
            outputs = interface.unconsumed_outputs(operations, unconditional, read)
        names = [*outputs, *cut, *signature.inputs.values()]
        operations = [*operations, *signature.output_aliases]
        needed, updates = self._needed(operations, names), dict[str, str]()
        if signature.outputs and not {*outputs} <= {*signature.outputs}:
            needed, updates = self._with_updates(operations, names, needed)
        if any(map(is_write, {op.kind for op in needed})):
            from graphwright.formats.tensorflow.writes import thread_variables

            thread_variables(needed, self.library.writes)
        hide_unused_outputs(needed, {*names, *updates.values()})
        return self._source_graph(needed, outputs).replace(updates=updates)

    def _with_updates(
        self, operations: list[Operation], names: list[str], needed: list[Operation]
    ) -> tuple[list[Operation], dict[str, str]]:
        """A cut inside a signature also needs its writes to the variables that the cut reads."""
        whole = self._needed(operations, [*names, *self._signature.outputs])
        if not any(map(is_write, {op.kind for op in whole})):
            return needed, {}
        from graphwright.formats.tensorflow.writes import last_writes

        updates = last_writes(whole)

        def reads(op: Operation) -> list[str]:
            return [*op.sources, *(updates[name] for name in op.outputs if name in updates)]

        kept = ancestors(producers_of(whole), names, reads=reads)
        return [op for op in whole if op in kept], updates

    def _structure(self, cut: Collection[str]) -> Structure | None:
        if not has_dataflow_control(self.parsed):
            return None
        from graphwright.formats.tensorflow.structuring import Structure

        inputs = self._signature.inputs
        return Structure(self.parsed, {*cut, *inputs.values()})

    def _needed(self, operations: list[Operation], names: list[str]) -> list[Operation]:
        """The operations that `names` need, with calls inlined. A name may be inside a call."""
        made_by = producers_of(operations)
        inside = [name for name in names if name not in made_by]
        calls = (op for op in operations if any(n.startswith(f"{op.name}/") for n in inside))
        kept = ancestors(made_by, [*names, *(mark for op in calls for mark in op.marks)])
        flat = self.library.flatten([op for op in operations if op in kept])
        kept = ancestors(producers_of(flat), names)
        return [op for op in flat if op in kept]

    def _source_graph(
        self, operations: list[Operation], outputs: Sequence[str]
    ) -> SourceGraph[AttrValues]:
        made_by = producers_of(operations)
        feeds = {op: interface.declared_inputs(op, made_by, self._version) for op in operations}
        specs = {spec.name: spec for own in feeds.values() for spec in own}
        nodes = [op for op in operations if not feeds[op]]
        if self._signature.inputs:
            inputs, aliases = self._signature.keyed(specs, made_by)
            return SourceGraph([*aliases, *nodes], inputs, outputs)
        return SourceGraph(nodes, list(specs.values()), outputs)
