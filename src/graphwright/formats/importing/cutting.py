"""Building a model from a source graph: cut it, freeze inputs, then import each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from graphwright import dims
from graphwright.errors import (
    GraphwrightError,
    InternalError,
    InvalidModel,
    Unsupported,
    UsageError,
)
from graphwright.formats.importing.inputs import (
    ModelInput,
    add_input,
    dim_labels,
    in_order,
    settle_inputs,
    spec_of,
)
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.importing.source_graph import (
    SourceGraph,
    SourceNode,
    needed_updates,
    schedule,
)
from graphwright.graph import DType, Fact, Graph, Model, Node, Origin, Tensor
from graphwright.graph.constraints import ConstraintSolver
from graphwright.ops.builder import Builder
from graphwright.ops.opaque import Opaque
from graphwright.passes.shared_dims import separate_inputs

P = TypeVar("P")
Scope: TypeAlias = MutableMapping[str, Tensor]
Convert: TypeAlias = Callable[[Builder, SourceNode[P], Scope], Sequence[Tensor | None]]
"""Builds one source node from the tensors in scope, and returns its outputs."""

_Axis: TypeAlias = tuple[str, int]  # an input's name, and an axis


def build_model(source_graph: SourceGraph[P], request: Request, convert: Convert[P]) -> Model:
    if request.names_places:
        from graphwright.formats.importing.name_resolution import resolve

        source_graph, request = resolve(source_graph, request)
    cut = _Cut(source_graph, request, convert)
    unchecked = () if source_graph.enforces_dims else source_graph.inputs
    claimed = dim_labels(unchecked) - dim_labels(request.inputs)
    if request.separates_dims and (model := cut.with_dims_apart(claimed)):
        return model
    model = cut.build()
    model = cut.reshapeable(model) if request.reshapeable else model
    model.claimed_dims = claimed
    return model


class _Cut(Generic[P]):
    """The subgraph of the source between the requested inputs and outputs."""

    def __init__(self, source_graph: SourceGraph[P], request: Request, convert: Convert[P]) -> None:
        self._convert = convert
        self._outputs = Counter(request.outputs or source_graph.outputs)
        if "" in self._outputs:
            raise InvalidModel("an output has no name")
        inner_spec = partial(_inner_spec, source_graph, request, convert)
        inputs = settle_inputs(source_graph, request, inner_spec)
        fed = {spec.name for spec in source_graph.inputs if inputs[spec.name].spec.value is None}
        updates = source_graph.updates
        if is_cut := request.outputs and not request.everything:
            updates = needed_updates(source_graph, self._outputs, inputs.keys() - fed)
        self._state_ports = {x: y for x, y in updates.items() if x in fed}
        if is_cut:
            self._outputs |= Counter(self._state_ports.values())
            self._nodes = schedule(source_graph.nodes, [*self._outputs, *updates.values()], inputs)
        else:
            roots = source_graph.nodes if request.everything else source_graph.roots
            self._nodes = schedule(source_graph.nodes, list(self._outputs), inputs, roots)
        listed = [spec.name for spec in request.inputs]
        if request.outputs or len(inputs) > len(source_graph.inputs):
            read = {name for node in self._nodes for name in (*node.inputs, *node.implicit)}
            read.update(self._outputs)
            if unused := inputs.keys() - read - {spec.name for spec in source_graph.inputs}:
                raise UsageError(f"no output depends on {min(unused)!r}, so it cannot be an input")
            inputs = {k: x for k, x in inputs.items() if k in read or x.spec.name in listed}
        self._inputs = in_order(inputs, listed)
        if any(entry.spec.shape is None for entry in inputs.values()):
            from graphwright.formats.importing.input_ranks import with_inferred_ranks

            self._inputs = with_inferred_ranks(self._inputs, self._nodes, self._try_import)

    def _try_import(self, inputs: Mapping[str, ModelInput], nodes: Sequence[SourceNode[P]]) -> None:
        b = Builder()
        scope: Scope = {key: add_input(b, entry, ()) for key, entry in inputs.items()}
        for node in nodes:
            for name, tensor in import_node(b, node, scope, self._convert).items():
                scope.setdefault(name, tensor)

    def build(
        self,
        loose: Collection[_Axis] = (),
        convert: Convert[P] | None = None,
        apart: frozenset[str] = frozenset(),
    ) -> Model:
        b = Builder()
        model = Model(b.graph)
        model.state_ports = self._state_ports
        scope: Scope = {key: add_input(b, entry, loose) for key, entry in self._inputs.items()}
        given = dict(zip((p.name for p in b.graph.parameters), b.graph.inputs, strict=True))
        if apart:
            separate_inputs(model, apart)
        solver = ConstraintSolver(model)
        for node in self._nodes:
            b.created.clear()
            for name, tensor in import_node(b, node, scope, convert or self._convert).items():
                if name not in self._inputs:  # a cut tensor is an input, not this node's output
                    scope[name] = tensor
                    if name not in given:
                        tensor.names.append(name)
            solver.absorb(b.created)
        b.origin = None
        for name, count in self._outputs.items():
            b.output(name, given.get(name) or scope[name])
            if count > 1:
                model.notes.append(f"the output {name!r} is listed {count} times, and is kept once")
        solver.settle()
        remove_unused_helpers(b.graph)
        return model

    def with_dims_apart(self, claimed: frozenset[str]) -> Model | None:
        """Build the model with a symbol for each use of a dim name, if that loses nothing."""
        specs = [entry.spec for entry in self._inputs.values()]
        uses = [d for spec in specs for d in spec.shape or () if getattr(d, "label", "") in claimed]
        if len(uses) > len(set(uses)):
            with suppress(GraphwrightError):
                model = self.build(apart=claimed)
                if not any(map(_is_opaque_or_unranked, model.graph.walk())):
                    return model
        return None

    def reshapeable(self, static: Model) -> Model:
        """Rebuild the model with symbolic input dims, except those a node needs to be static."""
        loose = {
            (parameter.name, axis)
            for parameter in static.graph.parameters
            for axis, dim in enumerate(parameter.declared.shape or ())
            if isinstance(dim, int) and not parameter.declared.items
        }
        unread = {node.origin for node in static.graph.walk() if _is_opaque_or_unranked(node)}
        needed: set[_Axis] = set()

        def attempt(axes: set[_Axis]) -> Model | None:
            try:
                return self.build(axes, partial(self._convert_strictly, unread, needed))
            except GraphwrightError:
                return None

        model, pinned = None, set[_Axis]()
        while pinned != loose and not (model := attempt(loose - pinned)):
            pinned |= (loose - pinned) & needed or loose
        for axis in sorted(pinned):  # retry each: a failure pins all dims that reach the node
            if looser := attempt(loose - pinned | {axis}):
                model = looser
                pinned.remove(axis)
        model = model or static
        if pinned:
            listed = ", ".join(f"axis {axis} of {name!r}" for name, axis in sorted(pinned))
            model.notes.append(f"these cannot be reshaped, as a node needs their size: {listed}")
        return model

    def _convert_strictly(
        self,
        unread: Collection[Origin | None],
        needed: set[_Axis],
        b: Builder,
        node: SourceNode[P],
        scope: Scope,
    ) -> Sequence[Tensor | None]:
        """Import a node, but fail if symbolic dims make it opaque or lose an output's rank.

        Records in `needed` the input axes that the node's inputs depend on.
        """
        facts = [scope[name].fact for name in (*node.inputs, *node.implicit) if name in scope]
        sizes = [dim for fact in facts for dim in (*(fact.shape or ()), *(fact.entries or ()))]
        serials = {symbol.serial for symbol in dims.symbols_of(*sizes)}
        needed.clear()
        for tensor, parameter in zip(b.graph.inputs, b.graph.parameters, strict=True):
            for axis, dim in enumerate(tensor.shape or ()):
                if any(symbol.serial in serials for symbol in dims.symbols_of(dim)):
                    needed.add((parameter.name, axis))
        outputs = self._convert(b, node, scope)
        inner = (new for made in b.created for body in made.op.bodies for new in body.walk())
        for new in (*b.created, *inner):
            if _is_opaque_or_unranked(new) and new.origin not in unread:
                raise Unsupported("it needs static dims")
        return outputs


def remove_unused_helpers(graph: Graph) -> None:
    """Remove the unused nodes that readers added. Source nodes have named outputs, and stay."""
    for node in reversed(list(graph.nodes)):  # consumers come after their producers
        if (
            node.is_unused
            and not isinstance(node.op, Opaque)
            and not any(t.names for t in node.outputs)
        ):
            graph.remove(node)
        else:
            for body in node.op.bodies:
                remove_unused_helpers(body)


def _is_opaque_or_unranked(node: Node) -> bool:
    return isinstance(node.op, Opaque) or any(tensor.shape is None for tensor in node.outputs)


def import_node(
    b: Builder, node: SourceNode[P], scope: Scope, convert: Convert[P]
) -> dict[str, Tensor]:
    """Import a node, and return its outputs by name. An error says which node it was."""
    b.origin = node.origin
    try:
        outputs = convert(b, node, scope)
    except GraphwrightError as error:
        raise error.within(node.origin) from error.__cause__
    except (AttributeError, TypeError) as error:
        raise InternalError(error).within(node.origin) from error
    except (ArithmeticError, LookupError, ValueError) as error:
        cause = f"its inputs or attributes are invalid ({type(error).__name__}: {error})"
        hint = "If the model runs in its own framework, please report this."
        raise InvalidModel(cause, hint).within(node.origin) from error
    named = {}
    for index, name in enumerate(node.outputs):
        if name:
            tensor = outputs[index] if index < len(outputs) else None
            if tensor is None:
                raise InvalidModel(f"it has no output {index}, for {name!r}").within(node.origin)
            named[name] = tensor
    return named


def _inner_spec(
    source_graph: SourceGraph[P], asked: Request, convert: Convert[P], spec: InputSpec
) -> InputSpec:
    """Infer an inner tensor's type and shape from the uncut model, if that can be imported."""
    edges, fact, cause = source_graph.edges, Fact(DType.dynamic, None), ""
    nodes = [
        SourceNode(n.origin, [edges.get(x, x) for x in n.inputs], n.outputs, n.payload, n.implicit)
        for n in source_graph.nodes
    ]
    unranked = {declared.name for declared in source_graph.inputs if declared.shape is None}
    shaped = tuple(given for given in asked.inputs if given.name in unranked)
    request = Request(inputs=shaped, outputs=(edges.get(spec.name, spec.name),))
    try:
        fact = (
            _Cut(source_graph.replace(nodes=nodes), request, convert).build().graph.outputs[0].fact
        )
    except GraphwrightError as error:
        cause = f" ({error.cause})"
    if (spec.dtype or fact.dtype) is DType.dynamic and spec.value is None:
        raise UsageError(
            f"the type of {spec.name!r} is not known{cause}",
            f"Give its shape and type, as in {spec.name}[1,3]{{f32}}.",
        )
    return spec_of(spec.name, fact)
