"""Exporting one step, and finding the sizes for which the exported path is the model's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import product
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_map

from graphwright.errors import Unsupported
from graphwright.formats.checkpoint.tracing.blocks import Blocks
from graphwright.formats.checkpoint.tracing.decoder import Decoder, Sizes
from graphwright.formats.checkpoint.tracing.recording import Event, Recorder, tensors_in

_EXAMPLE = Sizes(batch=3, tokens=2, past=5)
_CORNERS = {
    "one sequence and one token": Sizes(1, 1, 5),
    "an empty cache": Sizes(1, 2, 0),
    "a first token": Sizes(3, 1, 0),
}
_SELECTIONS = torch.Tensor.__getitem__, torch.Tensor.contiguous
_LONGEST = 1 << 24  # no context is longer


def exported(decoder: Decoder) -> tuple[bytes, int | None]:
    """The step as a .pt2 file, and the most tokens that it is right for, if there is a limit."""
    try:
        Blocks(decoder, _EXAMPLE)
        _check_corners(decoder)
        inputs, free = decoder.inputs(_EXAMPLE), torch.export.Dim.DYNAMIC
        past = tree_map(lambda _: {0: free, 2: free}, inputs[-1])
        program = torch.export.export(
            decoder.model, inputs, dynamic_shapes=(*[(free, free)] * 3, past), strict=False
        )
    except GuardOnDataDependentSymNode as error:
        raise Unsupported(
            f"{type(decoder.model).__name__} chooses what to compute from the values of a tensor, "
            "which torch.export cannot follow"
        ) from error
    longest = _longest(program)
    program.example_inputs = None
    torch.export.save(program, archive := BytesIO())
    return archive.getvalue(), longest


def _check_corners(decoder: Decoder) -> None:
    """torch takes a size to be at least 2, and records no guard for a branch on 0 or 1."""

    def path(sizes: Sizes) -> list[Any]:
        (recorder := Recorder()).run(decoder, sizes)
        return [event.function for event in _needed(recorder.events) if not _takes_all(event)]

    usual = path(_EXAMPLE)
    for corner, sizes in _CORNERS.items():
        if path(sizes) != usual:
            raise Unsupported(f"{type(decoder.model).__name__} has a path of its own for {corner}")


def _needed(events: Sequence[Event]) -> Iterator[Event]:
    """Last first, without unused selections, such as the mask for an absent kind of layer."""
    used: set[int] = set()
    for event in reversed(events):
        if event.function not in _SELECTIONS or id(event.result) in used:
            used.update(map(id, tensors_in(event.arguments)))
            yield event


def _takes_all(event: Event) -> bool:
    """Is it a subscript such as `x[:, 0:]`, which a shortcut may well leave out?"""
    if event.function != torch.Tensor.__getitem__:
        return False
    (_, index), _ = event.arguments
    items = index if isinstance(index, tuple) else [index]
    return all(isinstance(x, slice) and x in (slice(None), slice(0, None)) for x in items)


def _longest(program: Any) -> int | None:
    """A guard is a condition on the sizes that was true of the example, and that chose its path."""
    values = {
        node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")
    }
    ids, _, _, past, *_ = (values[name] for name in program.graph_signature.user_inputs)
    sizes = [size.node for size in (*ids.shape, past.shape[2])]
    symbols, environment = [size.expr for size in sizes], sizes[0].shape_env
    guards = {environment.replace(guard.expr) for guard in environment.guards}

    def holds(guard: Any, point: Sizes) -> bool:
        if not guard.free_symbols.issuperset(symbols[1:]):  # either may have the whole length
            point = Sizes(point.batch, *[point.tokens + point.past] * 2)
        return bool(guard.xreplace(dict(zip(symbols, point, strict=True))))

    def broken(length: int) -> Any:
        return next((g for point in _points(length) for g in guards if not holds(g, point)), None)

    if broken(_LONGEST) is None:
        return None
    low, high = _EXAMPLE.past + _EXAMPLE.tokens, _LONGEST
    if (guard := broken(low)) is not None:
        named = guard.subs(dict(zip(symbols, Sizes._fields, strict=True)))
        raise Unsupported(f"what it computes depends on its sizes: tracing relied on {named}")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if broken(middle) is None else (low, middle)
    return low


def _points(length: int) -> Sequence[Sizes]:
    """Sizes to try, with up to `length` tokens in all."""
    counts = {2, 3, 4, 5, length // 2, length - 3, length - 2}
    sizes = product((2, 3, 1000), counts, counts | {length - count for count in counts})
    return [Sizes(*point) for point in sizes if sum(point[1:]) <= length and min(point) >= 2]
