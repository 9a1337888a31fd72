"""`--kv-cache`: a decoder's cache becomes state, in the form that OpenVINO GenAI runs.

Each variable is read, gathered by `beam_idx`, extended with the new tokens, and stored.
"""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim, Expr
from graphwright.errors import InvalidModel, UsageError
from graphwright.graph import DType, Fact, Model, Node, Parameter, Tensor
from graphwright.graph.constraints import ConstraintSolver
from graphwright.graph.propagation import propagate
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.state import Assign, ReadValue
from graphwright.ops.support.axes import with_dim
from graphwright.passes import simplify
from graphwright.passes.kv_cache.decoder import (
    BEAMS,
    LOGITS,
    MASK,
    POSITIONS,
    Cache,
    Decoder,
    input_name,
    uncast,
)
from graphwright.passes.kv_cache.finding import find_decoder, is_group_query
from graphwright.passes.kv_cache.masks import drop_padding_guards
from graphwright.passes.kv_cache.positions import feed_positions
from graphwright.passes.kv_cache.variables import reorder_variables
from graphwright.passes.legalise import legalise
from graphwright.passes.shared_dims import separate_shared_dims
from graphwright.passes.sizes import share_sizes
from graphwright.rewrite import rewrite


def keep_cache(model: Model) -> None:
    decoder = exposed_decoder(model)
    model.notes += _role_notes(decoder)
    _bind_sizes(model, decoder)
    if any(map(is_group_query, model.graph.nodes)):
        from graphwright.passes.kv_cache import group_query

        model.notes += group_query.padding_notes(decoder)
        decoder = feed_positions(model.graph, group_query.append_to_caches(model.graph, decoder))
        model.notes += group_query.position_notes(model.graph, decoder)
    else:
        decoder = feed_positions(model.graph, decoder)
    drop_padding_guards(model.graph, decoder)
    model.notes += _interface_notes(model, decoder)
    b = Builder(model.graph)
    beams = b.input(BEAMS, Fact(DType.i32, [decoder.tokens.dims[0]]))
    model.notes += reorder_variables(b, beams)
    _make_state(b, decoder, beams)
    _take_genai_ports(b, decoder)
    model.graph.prune()


def exposed_decoder(model: Model) -> Decoder:
    """Simplify the model until each cache is plain to see, and find its ports."""
    separate_shared_dims(model)
    legalise(model.graph, lambda node: not _hides_cache(node), ())
    share_sizes(model.graph)
    rewrite(model.graph, simplify.RULES)
    return find_decoder(model.graph)


def _hides_cache(node: Node) -> bool:
    """Is it a dialect's attention op, which extends the cache itself?"""
    is_fed = any(isinstance(uncast(x).op, Parameter) and x.dtype.is_float for x in node.inputs)
    is_whole = isinstance(node.op, Composite) and len(node.outputs) > 1
    return is_fed and is_whole and bool(node.op.dialect) and not is_group_query(node)


def _bind_sizes(model: Model, decoder: Decoder) -> None:
    """State the sizes that generation guarantees: one batch, and one length for all caches."""
    graph, symbols = model.graph, model.graph.symbols
    batch, tokens = _declared(decoder.tokens)[:2]
    past = symbols.unnamed("past", 0, min(dims.highest(_length(c)) for c in decoder.caches))
    shapes: dict[Tensor | None, list[Dim]] = {
        decoder.tokens: [*_declared(decoder.tokens)],
        decoder.positions: [batch, tokens],
        decoder.mask: [batch, past + tokens],
    }
    for cache in decoder.caches:
        if dims.lowest(_length(cache)) > 0:
            raise UsageError(f"{cache.name!r} cannot be empty, as a cache is before the prompt")
        shapes[cache.past] = [batch, *with_dim(_declared(cache.past), cache.axis, past)[1:]]
    for x in graph.inputs:
        x.fact = x.fact.with_shape(shapes[x]) if x in shapes else x.fact
    model.separated_dims = {}
    solver = ConstraintSolver(model)
    try:
        solver.absorb(propagate(graph, graph.nodes, keep_known=False))
    except InvalidModel as error:
        cause = "it does not run with one batch, and a mask as long as the cache and the tokens"
        raise UsageError(f"{cause}: {error.one_line}") from error
    solver.settle()
    if isinstance(batch, Expr) and isinstance(rows := decoder.tokens.dims[0], int) and rows != 1:
        raise UsageError(f"the first axis of {decoder.caches[0].name!r} is not the batch")


def _declared(x: Tensor) -> tuple[Dim, ...]:
    assert isinstance(x.op, Parameter)
    return x.op.declared.dims


def _length(cache: Cache) -> Dim:
    return _declared(cache.past)[cache.axis]


def _make_state(b: Builder, decoder: Decoder, beams: Tensor) -> None:
    graph = b.graph
    for cache in decoder.caches:
        old, present, dtype = cache.past, cache.present, cache.present.dtype
        b.origin = present.producer.origin
        shape = (None, *(dim if isinstance(dim, int) else None for dim in old.dims[1:]))
        shape = tuple(None if axis == cache.axis else size for axis, size in enumerate(shape))
        if shape.count(None) > 2:
            raise UsageError(
                f"only the batch and the length of {cache.name!r} may vary, but it is {old.fact}",
                "Give its other dims numbers, with --input.",
            )
        empty = b.full([b.sizes(decoder.tokens, 0, 1), *(n or 0 for n in shape[1:])], 0, dtype)
        state = b(ReadValue(cache.name, dtype, shape), empty)
        state.fact = state.fact.with_shape([state.dims[0], *old.dims[1:]])
        past = b.gather(state, beams)
        for copy in [y for user in old.consumers for y in user.outputs]:
            if uncast(copy) is old and copy.dtype is dtype:
                graph.replace(copy, past)
        graph.replace(old, b.cast(past, old.dtype))
        graph.inputs.remove(old)
        graph.remove(old.producer)
        b(Assign(cache.name), present)
        graph.results.remove(cache.result)
        graph.remove(cache.result)
    b.origin = None


def _take_genai_ports(b: Builder, decoder: Decoder) -> None:
    """Give the ports GenAI's names, types and order."""
    graph = b.graph
    roles = {decoder.tokens_name: decoder.tokens, MASK: decoder.mask, POSITIONS: decoder.positions}
    known = [_renamed_input(b, x, name) for name, x in roles.items() if x]
    graph.inputs = [*known, *(x for x in graph.inputs if x not in known)]
    # A size is read from the first node that has it, and paged attention removes the mask.
    graph.nodes = dict.fromkeys(x.producer for x in graph.inputs) | graph.nodes
    (logits,) = decoder.logits.inputs
    graph.results.remove(decoder.logits)
    graph.remove(decoder.logits)
    logits.names = [name for name in logits.names if name != LOGITS]
    if len(logits.shape or ()) == 2 and logits.dims[0] == decoder.tokens.dims[0]:
        logits = b.unsqueeze(logits, 1)  # they are those of the last token
    b.output(LOGITS, b.cast(logits, DType.f32))
    graph.results.insert(0, graph.results.pop())


def _renamed_input(b: Builder, old: Tensor, name: str) -> Tensor:
    dtype = old.dtype if old.rank > 2 else DType.i64
    declared = [_bare(b, dim) for dim in old.dims]
    new = b.input(name, Fact(dtype, declared))
    new.fact = new.fact.with_shape(old.dims)
    old.names = [other for other in old.names if other != name and dtype is not old.dtype]
    b.graph.replace(old, b.cast(new, old.dtype))
    b.graph.inputs.remove(old)
    b.graph.remove(old.producer)
    return new


def _bare(b: Builder, dim: Dim) -> Dim:
    """An input declares symbols only. The mask's length is the one formula."""
    is_formula = isinstance(dim, Expr) and dim.symbol is None
    return b.graph.symbols.unnamed("total", 0, dims.highest(dim)) if is_formula else dim


def _role_notes(decoder: Decoder) -> list[str]:
    """A graph does not show that an input counts tokens, nor which values of a mask hide one."""
    notes, mask, positions = [], decoder.mask, decoder.positions
    if mask and (input_name(mask) != MASK or mask.dtype.is_float):
        notes.append(f"{input_name(mask)!r} is taken for a mask of 1 for a token and 0 for padding")
    if positions and input_name(positions) != POSITIONS:
        notes.append(f"{input_name(positions)!r} is taken for the tokens' positions, from 0")
    return notes


def _interface_notes(model: Model, decoder: Decoder) -> list[str]:
    fed = {decoder.tokens, decoder.mask, decoder.positions, *(c.past for c in decoder.caches)}
    others = [input_name(x) for x in model.graph.inputs if x not in fed]
    notes = []
    if others:
        notes.append(f"OpenVINO GenAI does not feed {', '.join(map(repr, others))}")
    if decoder.mask is None:
        notes.append(f"OpenVINO GenAI needs the input {MASK!r}, and the model has no mask")
    if not _has_rows_of_logits(decoder):
        logits = decoder.logits.inputs[0].fact
        notes.append(f"OpenVINO GenAI reads logits as [batch, tokens, vocabulary], not {logits}")
    return notes


def _has_rows_of_logits(decoder: Decoder) -> bool:
    """False if they are known to have another layout. Those of the last token may lack its axis."""
    batch, tokens = decoder.tokens.dims[:2]
    match decoder.logits.inputs[0].shape:
        case [rows, _]:
            return rows == batch
        case [rows, _, width]:
            return not isinstance(tokens, Expr) or tokens not in (rows, width)
        case shape:
            return shape is None
