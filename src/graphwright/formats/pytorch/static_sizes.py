"""Warning of options that change a static size, with which tracing has already computed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceGraph
from graphwright.formats.pytorch.importer import Payload
from graphwright.formats.pytorch.program import Step
from graphwright.graph import Graph


def static_size_notes(source: SourceGraph[Payload], request: Request, graph: Graph) -> list[str]:
    """`--batch` alone gets no note, since it repairs the constants."""
    shapes: list[tuple[str, Sequence[object] | None]] = []
    if request.names_places:
        from graphwright.formats.importing.name_resolution import resolve

        source, request = resolve(source, request)
        shapes += [(spec.name, spec.shape) for spec in request.inputs]
    if request.reshapeable:  # a dim that a weight fixes is still a number here
        shapes += [(p.name, x.shape) for p, x in zip(graph.parameters, graph.inputs, strict=True)]
    traced = dict(_traced_shapes(source)) if shapes else {}
    changed = {
        name
        for name, shape in shapes
        if _changes_static_size(traced.get(source.edges.get(name, name)), shape)
    }
    note = (
        f"the export fixed the sizes of {', '.join(map(repr, sorted(changed)))}, and what torch "
        "computed from them keeps its old value; export with dynamic dims to change them safely"
    )
    return [note] if changed else []


def _traced_shapes(source: SourceGraph[Payload]) -> Iterator[tuple[str, Sequence[object] | None]]:
    yield from ((spec.name, spec.shape) for spec in source.inputs)
    for node in source.nodes:
        if isinstance(node.payload, Step):
            yield from ((ref.name, ref.meta.sizes) for ref in node.payload.outputs if ref)


def _changes_static_size(old: Sequence[object] | None, new: Sequence[object] | None) -> bool:
    if old is None or new is None:
        return False
    pairs = zip(old, new, strict=False)
    return len(old) != len(new) or any(type(size) is int and size != dim for size, dim in pairs)
