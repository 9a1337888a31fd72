"""Input dims that the file gives one name.

The name is only the exporter's claim that they are equal, and real exports break it: an attention
mask is longer than its tokens, or a text batch differs from an image batch. So each use of the name
gets a symbol of its own, and the claim is relied on only where that gains much, with a note.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import cache

from graphwright import dims
from graphwright.dims import Dim, Expr, Symbol
from graphwright.errors import GraphwrightError
from graphwright.graph import DType, Effect, Fact, Graph, Model, Tensor
from graphwright.graph.constraints import ConstraintSolver
from graphwright.graph.propagation import propagate
from graphwright.ops.composite import Composite
from graphwright.rewrite import Trace

_LEAST_GAIN, _LEAST_SHARE = 4, 0.05  # of the ops that relying on the names must remove


def separate_shared_dims(model: Model) -> None:
    """Give each use of a shared name its own symbol, and infer the graph again."""
    labels = _shared_labels(model)
    if not labels:
        return
    model.claimed_dims = frozenset()
    if model.graph.effect is not Effect.STATEFUL:  # a variable's shape is tied to the names
        before, trial = _known_counts(model.graph), model.copy()
        with suppress(GraphwrightError):
            separate_inputs(trial, labels)
            after = _known_counts(trial.graph)
            if after["rank"] >= before["rank"]:
                model.graph, model.separated_dims = trial.graph, trial.separated_dims
                if after >= before:  # else a reader may have built a constant on the claim
                    return
    _note_reliance(model, labels)


def rely_on_shared_dims(model: Model, optimise: Callable[[Model], Trace]) -> Trace:
    """Optimise once more with the dims joined. Keep that if it gains enough."""
    if not (labels := _labels_still_apart(model)):
        return Trace()
    trial = model.copy()
    join_shared_dims(trial)
    try:
        trace = optimise(trial)
    except GraphwrightError:  # the claim contradicts the graph
        return Trace()
    before, after = model.op_counts().total(), trial.op_counts().total()
    fuses = _composites(trial.graph) - _composites(model.graph)
    is_writable_now = _obstacles(trial.graph) < _obstacles(model.graph)
    if (
        not fuses
        and not is_writable_now
        and before - after < max(_LEAST_GAIN, _LEAST_SHARE * before)
    ):
        return Trace()
    model.graph, model.separated_dims = trial.graph, {}
    _note_reliance(model, labels)
    return trace


def join_shared_dims(model: Model) -> None:
    """Write every fact in the file's own names again. No node changes."""
    separated, model.separated_dims = model.separated_dims, {}
    if not separated:
        return
    joined: dict[int, Symbol] = {}  # by the serial of the file's symbol
    for symbol in _input_symbols(model.graph):
        if own := separated.get(symbol.serial):
            own = joined.get(own.serial, own)
            low, high = max(own.low, symbol.low), min(own.high, symbol.high)
            joined[own.serial] = own.narrowed(low, high) if low <= high else own

    @cache
    def renamed(dim: Expr) -> Dim:
        pairs = ((s, separated[s.serial]) for s in dim.symbols if s.serial in separated)
        with suppress(ZeroDivisionError):
            return dims.substitute(dim, {s: joined.get(own.serial, own).dim for s, own in pairs})
        return dim

    for tensor in _tensors(model.graph):
        fact = tensor.fact
        shape = fact.shape and [renamed(d) if isinstance(d, Expr) else d for d in fact.shape]
        values = fact.values and tuple(
            renamed(v) if isinstance(v, Expr) else v for v in fact.values
        )
        tensor.fact = Fact(fact.dtype, shape, values, fact.items)


def _shared_labels(model: Model) -> list[str]:
    shapes = (p.declared.shape or () for p in model.graph.parameters)
    uses = Counter(_label_of(dim) for shape in shapes for dim in shape)
    return sorted(label for label in model.claimed_dims if uses[label] > 1)


def separate_inputs(model: Model, labels: Container[str | None]) -> None:
    """Give each use of these names its own symbol, in place."""
    graph, seen = model.graph, set[Dim]()
    separated: dict[int, Symbol] = {}

    def own_dim(name: str, axis: int, declared: Dim) -> Dim:
        symbol = declared.symbol if isinstance(declared, Expr) else None
        if symbol is None or symbol.label not in labels:
            return declared
        is_first = declared not in seen
        seen.add(declared)
        own = (
            declared
            if is_first
            else graph.symbols.unnamed(f"{name}_{axis}", symbol.low, symbol.high)
        )
        separated.update({s.serial: symbol for s in dims.symbols_of(own)})
        return own

    for tensor, parameter in zip(graph.inputs, graph.parameters, strict=True):
        if (declared := parameter.declared.shape) is not None and tensor.shape is not None:
            # A static dim keeps its fact, which is a symbol in a reshapeable model.
            shape = [
                now if isinstance(dim, int) else own_dim(parameter.name, axis, dim)
                for axis, (dim, now) in enumerate(zip(declared, tensor.shape, strict=True))
            ]
            tensor.fact = Fact(tensor.dtype, shape, None, tensor.fact.items)
    model.separated_dims = separated
    solver = ConstraintSolver(model)
    solver.absorb(propagate(graph, graph.nodes, keep_known=False))
    solver.settle()


def _labels_still_apart(model: Model) -> list[str]:
    """The names whose uses the graph's own constraints have not proved equal."""
    serials = {symbol.serial for symbol in _input_symbols(model.graph)}
    uses = Counter(own.label for serial, own in model.separated_dims.items() if serial in serials)
    return sorted(label for label, count in uses.items() if label and count > 1)


def _note_reliance(model: Model, labels: list[str]) -> None:
    note = (
        f"the result may rely on the input dims named {' and '.join(map(repr, labels))} "
        "being equal; if they may differ, give each a name of its own with --input 'INPUT[DIMS]'"
    )
    if note not in model.notes:
        model.notes.append(note)


def _known_counts(graph: Graph) -> Counter[str]:
    """How much is known of what readers decide by: ranks, conditions and the inputs' sizes."""
    facts = [tensor.fact for tensor in _tensors(graph) if tensor.shape is not None]
    decided = sum(fact.dtype is DType.boolean and fact.is_concrete for fact in facts)
    static = sum(type(dim) is int for tensor in graph.inputs for dim in tensor.shape or ())
    return Counter(rank=len(facts), condition=decided, dim=static)


def _obstacles(graph: Graph) -> int:
    """How many tensors are lists or have an unknown rank, which IR cannot hold or run."""
    return sum(bool(tensor.fact.items) or tensor.shape is None for tensor in _tensors(graph))


def _composites(graph: Graph) -> Counter[type]:
    return Counter(type(node.op) for node in graph.walk() if isinstance(node.op, Composite))


def _input_symbols(graph: Graph) -> list[Symbol]:
    return dims.symbols_of(*(dim for tensor in graph.inputs for dim in tensor.shape or ()))


def _label_of(dim: Dim) -> str | None:
    return dim.symbol.label if isinstance(dim, Expr) and dim.symbol else None


def _tensors(graph: Graph) -> Iterable[Tensor]:
    return (tensor for node in graph.walk() for tensor in node.outputs)
