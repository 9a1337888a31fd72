"""Finding a decoder's ports in a simplified graph, by what the graph does with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphwright.dims import Expr
from graphwright.errors import GraphwrightError, Unsupported, UsageError
from graphwright.graph import Graph, Node, Parameter, Tensor
from graphwright.graph.search import downstream
from graphwright.ops.elementwise import Convert
from graphwright.ops.opaque import Opaque
from graphwright.ops.shape import Reshaping
from graphwright.ops.slicing import Concat, Gather, Slice
from graphwright.passes.kv_cache.decoder import (
    BEAMS,
    EMBEDDINGS,
    LOGITS,
    MASK,
    POSITIONS,
    TOKENS,
    Cache,
    Decoder,
    computed_from,
    input_name,
    uncast,
)
from graphwright.passes.precision.demands import is_a

_FIRST_PAST, _GROUP_QUERY_AXIS = 3, 2  # of GroupQueryAttention, whose outputs 1 and 2 are the cache


def find_decoder(graph: Graph) -> Decoder:
    """The cache is found by meaning alone. Another port that has GenAI's name has that role."""
    caches = tuple(_caches(graph))
    named = {input_name(x): x for x in graph.inputs}
    if BEAMS in named:
        raise UsageError(f"it has an input {BEAMS!r} already")
    if not caches:
        raise _missing_cache(graph)
    logits = _logits(graph, caches)
    tokens = named.get(TOKENS) or named.get(EMBEDDINGS) or _tokens(graph, logits)
    roles = {name: named.get(name) for name in (MASK, POSITIONS)}
    for x in graph.inputs:
        if x is not tokens and x not in roles.values() and _is_per_token(x):
            role = _role(x, caches, roles[MASK] is not None or _has_mask(graph, caches))
            roles[role] = roles[role] or x
    for x in filter(None, (tokens, *roles.values())):
        if len(x.shape or ()) != 2 + (x is named.get(EMBEDDINGS)):
            raise UsageError(f"{input_name(x)!r} is {x.fact}, and not a row for each sequence")
    return Decoder(tokens, roles[MASK], roles[POSITIONS], logits, caches)


def stateful_decoder(graph: Graph) -> Decoder | None:
    """The ports of a decoder in GenAI's form, which go by their names."""
    named = {input_name(x): x for x in graph.inputs}
    tokens, beams = named.get(TOKENS) or named.get(EMBEDDINGS), named.get(BEAMS)
    if not (tokens and beams and len(tokens.shape or ()) >= 2 and len(beams.shape or ()) == 1):
        return None
    results = dict(zip(graph.output_names, graph.results, strict=True))
    logits = results.get(LOGITS, graph.results[0])
    return Decoder(tokens, named.get(MASK), named.get(POSITIONS), logits, beams=beams)


def is_group_query(node: Node) -> bool:
    return node.op.qualified_kind == "microsoft.GroupQueryAttention"


def _caches(graph: Graph) -> Iterator[Cache]:
    seen = set()
    for result in graph.results:
        past, axis = _extended(uncast(result.inputs[0])) or (None, 0)
        if past and isinstance(past.op, Parameter) and past not in seen and axis > 0:
            declared = past.op.declared
            if declared.shape and isinstance(declared.shape[axis], Expr) and past.dtype.is_float:
                seen.add(past)
                yield Cache(past, result, axis)


def _extended(present: Tensor) -> tuple[Tensor, int] | None:
    """The tensor that `present` starts with, and the axis along which it grows."""
    match present:
        case Tensor(Concat(axis), [past, _]):
            return uncast(past), axis
        case Tensor(_, operands) if is_group_query(present.producer) and present.index in (1, 2):
            return uncast(operands[_FIRST_PAST + present.index - 1]), _GROUP_QUERY_AXIS
    return None


def _missing_cache(graph: Graph) -> GraphwrightError:
    for output in map(uncast, graph.outputs):
        match output:
            case Tensor(Opaque(reason=reason)) if reason:
                return Unsupported(reason).within(output.producer)
            case Tensor(Slice(), [whole, *_]) if _extended(whole):
                return UsageError(
                    "its cache drops its oldest entries",
                    "Export it with the whole past, and the sliding window in the mask. In "
                    "transformers, make the DynamicCache without a config.",
                )
    return UsageError(
        "it has no cache: no output is an input with new entries appended",
        "Export the decoder with its past keys and values. If an input chooses between "
        "branches with and without them, freeze it: --input 'use_cache_branch->true'.",
    )


def _logits(graph: Graph, caches: Sequence[Cache]) -> Node:
    taken = {cache.result for cache in caches}
    pairs = zip(graph.output_names, graph.results, strict=True)
    others = {name: result for name, result in pairs if result not in taken}
    if LOGITS in others:
        return others[LOGITS]
    if len(others) != 1:
        raise UsageError(
            f"it has {len(others)} outputs beside its cache, and none is named {LOGITS!r}",
            "Choose the logits and the cache with --output.",
        )
    return others.popitem()[1]


def _tokens(graph: Graph, logits: Node) -> Tensor:
    """The input that indexes a table with a row for each logit."""
    vocabulary = (logits.inputs[0].shape or ())[-1:]
    found = [x for x in graph.inputs if _is_per_token(x) and vocabulary in _table_heights(x)]
    if len(found) != 1:
        raise _unknown_role(TOKENS)
    return found[0]


def _table_heights(indices: Tensor) -> list[tuple[object, ...]]:
    copies = downstream(indices, lambda node: isinstance(node.op, Convert | Reshaping))
    lookups = (n for x in copies for n in x.consumers if _is_lookup(n) and n.inputs[1] is x)
    return [node.inputs[0].shape[:1] for node in lookups if node.inputs[0].shape]


def _is_lookup(node: Node) -> bool:
    return isinstance(node.op, Gather) or is_a(node.op, "GatherBlockQuantized")


def _is_per_token(x: Tensor) -> bool:
    return len(x.shape or ()) == 2 and x.dtype.is_integral


def _role(x: Tensor, caches: Sequence[Cache], has_mask: bool) -> str:
    if _is_mask(x, caches):
        return MASK
    if not has_mask:  # it may be a mask that the positions are counted from
        raise _unknown_role(MASK)
    return POSITIONS


def _has_mask(graph: Graph, caches: Sequence[Cache]) -> bool:
    return any(_is_per_token(x) and _is_mask(x, caches) for x in graph.inputs)


def _is_mask(x: Tensor, caches: Sequence[Cache]) -> bool:
    """A mask has no part in the keys and values of the first layer. Positions are in its keys."""
    reached = computed_from(x)
    return sum(cache.present not in reached for cache in caches) >= 2


def _unknown_role(name: str) -> UsageError:
    return UsageError(
        f"it is not clear which input is {name!r}", "Give the input that name in the export."
    )
