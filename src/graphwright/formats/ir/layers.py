"""The op that represents an IR layer, and the builder that lowers nodes to layers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

from graphwright.errors import Unsupported
from graphwright.formats.exporting.lowering import Lowerer, Lowerers
from graphwright.formats.exporting.workarounds import is_older
from graphwright.formats.ir.versions import FIRST_RELEASE, RELEASES
from graphwright.graph import DType, Effect, Fact, Graph, Node, Op, Tensor
from graphwright.ops.opaque import Opaque
from graphwright.record import Record
from graphwright.rewrite import Rewriter

FORMAT = "IR"

LayerInput: TypeAlias = Tensor | int | Sequence[int]  # numbers become an i64 constant


class IrLowerers(Lowerers):
    def __init__(self, package: str) -> None:
        super().__init__(package)
        self._since: dict[type[Op], str] = {}

    def register(
        self, *kinds: type[Op], since: str = FIRST_RELEASE
    ) -> Callable[[Lowerer], Lowerer]:
        """Register a writer, available from the OpenVINO release `since`.

        For an older release, a composite is decomposed, and never fused.
        """
        self._since.update(dict.fromkeys(kinds, since))
        return super().register(*kinds)

    def is_available(self, kind: type[Op], release: str | None) -> bool:
        self.get(kind)  # imports the writer's module, which registers its release
        return release is None or not is_older(release, self._since.get(kind, FIRST_RELEASE))


WRITERS = IrLowerers("graphwright.formats.ir.write")
writes = WRITERS.register


class TooNew(Unsupported):
    """The target release lacks a layer or a type."""


def too_new(what: str, needed: str, release: str) -> TooNew:
    return TooNew(f"{what} needs OpenVINO {needed}, but the target is {release}")


class PortLink(Record):
    """A port map entry: links a layer's port (`outer`) to a body's input or output (`inner`).

    Both are indices. `outer` is -1 if the entry has no port on the layer.
    """

    outer: int
    inner: int
    details: Mapping[str, object] = {}


class BodyLinks(Record):
    """How a layer is wired to one body. `prefix` starts the XML tags, as in `then_body`."""

    inputs: Sequence[PortLink]
    outputs: Sequence[PortLink]
    back_edges: Sequence[tuple[int, int]] | None = None  # from a body output to a body input
    prefix: str = ""


class Layer(Opaque):
    """An IR layer. `attributes` are those of its `data` element."""

    links: tuple[BodyLinks, ...] = ()  # one for each of `graphs`
    rt_info: Sequence[Mapping[str, str]] = ()  # written along with the source layer's rt_info


class LayerBuilder(Rewriter):
    """Lowers nodes to IR layers. Give each layer the oldest opset with the needed semantics."""

    def __init__(self, graph: Graph, release: str | None = None) -> None:
        super().__init__(graph)
        self.release = release

    def needs(self, release: str, what: str) -> None:
        """Refuse an older target release. Each layer's opset is checked without this call."""
        if self.release and is_older(self.release, release):
            raise too_new(what, release, self.release)

    def layer(
        self, kind: str, opset: int | str, /, *inputs: LayerInput, **data: Any
    ) -> Sequence[Tensor]:
        """Replace the root with a layer that has exactly the root's outputs, and return those.

        `opset` is a number, or the name of a custom opset.
        """
        return self.layer_with_bodies(kind, opset, inputs, (), (), **data)

    def from_fields(self, opset: int, *inputs: LayerInput) -> Sequence[Tensor]:
        """Replace the root with the layer named like its op, with the op's fields as attributes."""
        op = self.root.op
        data = dict(zip(op.fields, op.field_values(), strict=True))
        return self.layer(op.kind, opset, *inputs, **data)

    def layer_with_bodies(
        self,
        kind: str,
        opset: int | str,
        inputs: Sequence[LayerInput],
        bodies: Sequence[Graph],
        links: Sequence[BodyLinks],
        /,
        **data: Any,
    ) -> Sequence[Tensor]:
        facts = tuple([tensor.fact for tensor in self.root.outputs])
        version = self._version(kind, opset)
        op = Layer(FORMAT, kind, version, data, facts, tuple(bodies), links=tuple(links))
        if self.root.op.effect is Effect.STATEFUL:
            op = op.replace(stateful=True)
        return self.become(op, *map(self._tensor, inputs))

    def emit(
        self,
        kind: str,
        opset: int,
        inputs: Sequence[LayerInput],
        facts: Sequence[Fact],
        /,
        **data: Any,
    ) -> list[Tensor]:
        """Add a layer without replacing the root. `facts` describe its outputs."""
        op = Layer(FORMAT, kind, self._version(kind, opset), data, tuple(facts))
        return self.node(op, *map(self._tensor, inputs)).outputs

    def scalar(self, x: Tensor) -> Tensor:
        """Undoes an Unsqueeze that reading a layer added, so that IR to IR does not grow."""
        if isinstance(x.op, Layer) and x.op.type == "Unsqueeze" and x.operands[0].shape == ():
            return x.operands[0]
        return super().scalar(x)

    def _version(self, kind: str, opset: int | str) -> str:
        version = opset if isinstance(opset, str) else f"opset{opset}"
        if self.release:
            self.needs(RELEASES.get(version, FIRST_RELEASE), f"{kind} of {version}")
        return version

    def _tensor(self, value: LayerInput) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value, DType.i64)


class DryRun(LayerBuilder):
    """A builder that leaves the root as it is, and removes all that it built on exit."""

    def __init__(self, root: Node, release: str | None) -> None:
        assert root.graph
        super().__init__(root.graph, release)
        self.root, self.origin = root, root.origin

    def become(self, op: Op, *inputs: Tensor | None) -> Sequence[Tensor]:
        return self.root.outputs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for node in reversed(self.created):
            if node.graph is self.graph:
                self.graph.remove(node)
