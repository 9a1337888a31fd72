"""What it takes to drive a decoder: its ports by name, and the sizes that it accepts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import inf

from graphwright import dims
from graphwright.dims import Expr
from graphwright.errors import UsageError
from graphwright.evaluation.inputgen.kinds import indexed_lengths
from graphwright.graph import Graph, Model, Node, Shape, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.attention import ScaledDotProductAttention
from graphwright.ops.elementwise import Elementwise
from graphwright.ops.shape import Rearrangement
from graphwright.ops.softmax import Softmax
from graphwright.passes.kv_cache import exposed_decoder
from graphwright.passes.kv_cache.decoder import Cache, Decoder, computed_from, input_name
from graphwright.passes.kv_cache.finding import is_group_query, stateful_decoder
from graphwright.passes.kv_cache.masks import causal_window, reach
from graphwright.passes.legalise import legalise
from graphwright.passes.precision.demands import is_a
from graphwright.record import Record

LONGEST_CALL = 256  # tokens; the logits of a longer one take too much memory
_SMALL_VOCABULARY = 32  # assumed if the graph does not show its own
_MASK_SEARCH = 32  # tensors


class Ports(Record):
    """A decoder has `caches` or state. Only `beams` can reorder the rows of its state."""

    tokens: str
    mask: str | None
    positions: str | None
    beams: str | None
    logits: str
    caches: Mapping[str, tuple[str, int]]  # for an input, its next value and the axis that grows
    cache_shapes: Mapping[str, Shape]  # with the sizes that an export leaves to its ops
    vocabulary: int
    last_position: float  # of a table that the positions index; OpenVINO does not check that
    takes_left_padding: bool
    windows: frozenset[int]  # of the layers with sliding or chunked attention
    has_state: bool

    def other_outputs(self, model: Model) -> list[str]:
        known = {self.logits, *(output for output, _ in self.caches.values())}
        return [name for name in model.graph.output_names if name not in known]


class Limits(Record):
    """The least and the most rows and new tokens in a call, and the longest sequence."""

    rows: tuple[int, float] = (1, inf)
    tokens: tuple[int, float] = (1, inf)
    length: float = inf

    def within(self, model: Model, ports: Ports) -> Limits:
        declared = {p.name: p.declared.dims for p in model.graph.parameters}
        rows, tokens = (
            (max(low, int(dims.lowest(dim))), min(high, dims.highest(dim)))
            for (low, high), dim in zip(
                (self.rows, self.tokens), declared[ports.tokens][:2], strict=True
            )
        )
        lengths = [declared[name][axis] for name, (_, axis) in ports.caches.items()]
        lengths += declared[ports.mask][1:] if ports.mask else ()
        return Limits(rows, tokens, min([self.length, *map(dims.highest, lengths)]))


def may_be_decoder(graph: Graph) -> bool:
    """A quick test, which spares other models the search for a cache."""
    inputs = [x for x in graph.inputs if x.shape]
    has_tokens = any(x.dtype.is_integral and x.rank == 2 for x in inputs)
    caches = [x for x in inputs if x.dtype.is_float and x.rank > 2 and x.fact.static_shape is None]
    return bool(stateful_decoder(graph) or (has_tokens and caches and graph.results[1:]))


def ports_of(model: Model) -> Ports:
    """Raises, with the reason, unless the model is a decoder that tokens alone can drive."""
    model = model.copy()
    decoder = stateful_decoder(model.graph) or exposed_decoder(model)
    graph = model.graph
    outputs = dict(zip(graph.results, graph.output_names, strict=True))
    roles = decoder.mask, decoder.positions, decoder.beams
    known = {decoder.tokens, *roles, *(cache.past for cache in decoder.caches)}
    for x, parameter in zip(graph.inputs, graph.parameters, strict=True):
        if x not in known or parameter.declared.shape is None:
            raise UsageError(f"its input {parameter.name!r} does not follow from the tokens")
    mask, positions, beams = (input_name(x) if x else None for x in roles)
    sizes = [*indexed_lengths(decoder.tokens), *(decoder.logits.inputs[0].shape or ())[-1:]]
    tables = indexed_lengths(decoder.positions) if decoder.positions else []
    return Ports(
        tokens=input_name(decoder.tokens),
        mask=mask,
        positions=positions,
        beams=beams,
        logits=outputs[decoder.logits],
        caches={cache.name: (outputs[cache.result], cache.axis) for cache in decoder.caches},
        cache_shapes={cache.name: _shape(cache) for cache in decoder.caches},
        vocabulary=min((n for n in sizes if not isinstance(n, Expr)), default=_SMALL_VOCABULARY),
        last_position=min(map(dims.highest, tables), default=inf) - 1,
        takes_left_padding=bool(mask) and not any(map(is_group_query, graph.nodes)),
        windows=_finite(_windows(graph, decoder)),
        has_state=decoder.beams is not None,
    )


def ports_with_state(source: Ports, model: Model) -> Ports:
    """The source's ports for a model in which some or all of its caches have become variables."""
    graph = model.copy().graph
    named = {input_name(x): x for x in graph.inputs}
    mask, positions = (named[name] if name else None for name in (source.mask, source.positions))
    decoder = Decoder(named[source.tokens], mask, positions, graph.results[0])
    return source.replace(
        caches={name: cache for name, cache in source.caches.items() if name in named},
        windows=_finite(_windows(graph, decoder)),
        has_state=True,
    )


def _finite(windows: Iterable[float | None]) -> frozenset[int]:
    return frozenset(int(n) for n in windows if n and 0 < n < inf)


def _shape(cache: Cache) -> Shape:
    pairs = zip(cache.past.dims, cache.present.shape or cache.past.dims, strict=True)
    return tuple(new if isinstance(new, int) else old for old, new in pairs)


def _windows(graph: Graph, decoder: Decoder) -> Iterator[float | None]:
    legalise(graph, lambda node: not is_a(node.op, "Attention", "MultiHeadAttention"), ())
    data = computed_from(decoder.tokens)

    def passes_scores(node: Node) -> bool:
        is_step = isinstance(node.op, Elementwise | Rearrangement)
        return is_step and not data.isdisjoint(node.outputs)

    masks: set[Tensor] = set()
    for node in graph.nodes:
        if is_group_query(node):
            yield getattr(node.op, "local_window_size", None)
        elif isinstance(node.op, ScaledDotProductAttention):
            masks.update(filter(None, node.arguments[3:4]))
        elif isinstance(node.op, Softmax):
            masks.update(upstream(node.inputs[0], passes_scores, _MASK_SEARCH))
    for mask in masks - data:
        if mask.shape and isinstance(mask.dims[-1], Expr):  # it has an element for each key
            yield causal_window(graph, decoder, mask) or reach(graph, decoder, mask, LONGEST_CALL)
