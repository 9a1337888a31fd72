"""Rotary embeddings whose frequencies depend on the length, which transformers finds in Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

_BY_LENGTH = "dynamic", "longrope"


def compute_frequencies(model: Any) -> list[str]:
    """Make the frequencies part of the graph. Returns notes for the user."""
    limits = set()
    for module in model.modules():
        kinds = getattr(module, "rope_type", None)
        by_layer = kinds if isinstance(kinds, dict) else {None: kinds}
        for layer_type, kind in by_layer.items():
            buffer = f"{layer_type}_inv_freq" if layer_type else "inv_freq"
            if kind in _BY_LENGTH and hasattr(module, buffer):
                short = getattr(module, buffer).clone()  # an architecture may compute its own
                limit, frequencies = _frequencies(module.config, kind, layer_type, short)
                if kind == "longrope" and "long_mscale" in module.config.rope_parameters:
                    module.forward = partial(_both_ways, module.forward, limit)
                module.forward = partial(_forward, module, module.forward, buffer, frequencies)
                module.rope_type = (
                    module.rope_type | {layer_type: "default"} if layer_type else "default"
                )
                limits.add(limit)
    return [
        f"its rotary frequencies change, for the whole batch, once a sequence passes {limit} "
        "positions; keys that are in the cache by then keep the old ones"
        for limit in sorted(limits)
    ]


def _frequencies(
    config: Any, kind: str, layer_type: str | None, short: Any
) -> tuple[int, Callable[[Any], Any]]:
    """The length up to which they are `short`, and the function that gives them for a length."""

    def at(length: Any) -> Any:
        return ROPE_INIT_FUNCTIONS[kind](config, seq_len=length, layer_type=layer_type)[0]

    if kind == "dynamic":  # its function takes a tensor
        limit = config.max_position_embeddings
        return limit, lambda length: torch.where(length > limit, at(length), short)
    parameters = config.rope_parameters[layer_type] if layer_type else config.rope_parameters
    limit = parameters["original_max_position_embeddings"]
    long = at(limit + 1)
    return limit, lambda length: torch.where(length > limit, long, short)


def _forward(
    module: Any,
    forward: Callable[..., Any],
    buffer: str,
    frequencies: Callable[[Any], Any],
    x: Any,
    position_ids: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    vars(module)[buffer] = frequencies(position_ids.max() + 1)  # this hides the module's buffer
    try:
        return forward(x, position_ids, *args, **kwargs)
    finally:
        del vars(module)[buffer]


def _both_ways(
    forward: Callable[..., Any], limit: int, x: Any, position_ids: Any
) -> tuple[Any, ...]:
    """Trace both sides of a `forward` that itself branches on whether the length passes `limit`."""
    with _Highest(position_ids, limit - 1):
        short = forward(x, position_ids)
    with _Highest(position_ids, limit):
        long = forward(x, position_ids)
    is_long = position_ids.max() >= limit
    return tuple(torch.where(is_long, *pair) for pair in zip(long, short, strict=True))


class _Highest(TorchFunctionMode):  # type: ignore[misc]
    """Makes `torch.max(positions)` a plain number."""

    def __init__(self, positions: Any, highest: int) -> None:
        super().__init__()
        self._positions, self._highest = positions, highest

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.max and len(args) == 1 and args[0] is self._positions:
            return self._highest
        return function(*args, **(kwargs or {}))
