"""One step of a decoder, with its cache as plain tensors."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from typing import Any, NamedTuple, TypeAlias

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from graphwright.errors import Unsupported

Entries: TypeAlias = Mapping[str, Mapping[str, Any]]  # a layer's index -> its key and its value

# A dummy stands for a layer that reads the cache of another.
_PLAIN_LAYERS = {"DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer"}


class Sizes(NamedTuple):
    batch: int
    tokens: int
    past: int


class GrowingLayer(DynamicLayer):  # type: ignore[misc]
    """A layer's whole past, and then the new tokens. A sliding window is left to the mask."""

    def __init__(self, length: Any, entry: Mapping[str, Any] | None) -> None:
        super().__init__()
        self.keys: Any = entry and entry["key"]
        self.values: Any = entry and entry["value"]
        self.length, self.is_initialized, self.is_updated = length, True, False

    def update(self, keys: Any, values: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        if self.is_updated or keys.ndim != 4 or values.ndim != 4:
            raise _other_cache()
        if self.keys is None:  # the first run finds out the shapes
            empty = (x.new_empty(*x.shape[:2], self.length, x.shape[3]) for x in (keys, values))
            self.keys, self.values = empty
        self.hold(torch.cat([self.keys, keys], 2), torch.cat([self.values, values], 2))
        return self.keys, self.values

    def hold(self, keys: Any, values: Any) -> None:
        self.keys, self.values, self.is_updated = keys, values, True

    def get_seq_length(self) -> Any:
        return self.keys.shape[2] if self.is_updated else self.length


def check_cache(architecture: Any, config: Any) -> None:
    kinds = {type(layer).__name__ for layer in DynamicCache(config=config).layers}
    if kinds - _PLAIN_LAYERS or getattr(architecture, "_is_stateful", False):
        raise _other_cache()


def cache_keyword(forward: Any) -> str:
    """Later releases of transformers rename it."""
    return "cache" if "cache" in signature(forward).parameters else "past_key_values"


def _other_cache() -> Unsupported:
    return Unsupported(
        "its cache is more than keys and values that grow with each token",
        "Recurrent layers, such as Mamba's, convolutions and linear attention, are not supported.",
    )


class Decoder:
    """Gives a model a `forward` that is one step. The model stays the root, for its names."""

    def __init__(self, model: Any) -> None:
        self.model, self._forward, model.forward = model, model.forward, self._step
        self.layers: list[GrowingLayer] = []  # of the step that is running
        self._shapes: dict[str, dict[str, Any]] = {}
        self._length = 0

    def inputs(self, sizes: Sizes) -> tuple[Any, ...]:
        """Example inputs. They have no past until the first step has shown its shapes."""
        batch, tokens, self._length = sizes
        lengths = tokens, sizes.past + tokens, tokens
        past = {
            layer: {
                part: torch.zeros(batch, heads, sizes.past, width)
                for part, (_, heads, _, width) in entry.items()
            }
            for layer, entry in self._shapes.items()
        }
        return *(torch.ones(batch, length, dtype=torch.int64) for length in lengths), past

    def _step(
        self, input_ids: Any, attention_mask: Any, position_ids: Any, past_key_values: Entries
    ) -> dict[str, Any]:
        past = [x for entry in past_key_values.values() for x in entry.values()]
        (batch, tokens), length = input_ids.shape, past[0].shape[2] if past else self._length
        for x in (attention_mask, position_ids, *past):
            torch._check(x.shape[0] == batch)
        for x in past:
            torch._check(x.shape[2] == length)
        torch._check(position_ids.shape[1] == tokens)
        torch._check(attention_mask.shape[1] == length + tokens)
        cache = DynamicCache(config=self.model.config)
        # A cache without layers would add its own kind as they are needed.
        count = len(cache.layers) or self.model.config.get_text_config().num_hidden_layers
        entries = (past_key_values.get(str(index)) for index in range(count))
        cache.layers = self.layers = [GrowingLayer(length, entry) for entry in entries]
        result = self._forward(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            **{cache_keyword(self._forward): cache},
            use_cache=True,
            return_dict=True,
        )
        present = {
            str(index): {"key": layer.keys, "value": layer.values}
            for index, layer in enumerate(self.layers)
            if layer.is_updated
        }
        if not present:
            raise _other_cache()
        if not past:
            self._shapes = {i: {p: x.shape for p, x in e.items()} for i, e in present.items()}
        return {"logits": result.logits, "present": present}
