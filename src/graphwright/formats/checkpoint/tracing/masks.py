"""The attention masks that transformers builds for a model while it is traced."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers.cache_utils import DynamicCache
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS


@contextmanager
def broadcast_masks() -> Iterator[set[int | None]]:
    """Some models build their masks with `vmap`, which an exported program cannot hold.

    Yields a set that gains each mask's window, or None for a mask that has none.
    """
    eager, windows = ALL_MASK_ATTENTION_FUNCTIONS["eager"], set[int | None]()

    def mask(**given: Any) -> Any:
        windows.add(given.get("local_size"))
        return eager(**given | {"use_vmap": False})

    ALL_MASK_ATTENTION_FUNCTIONS["eager"] = mask
    try:
        yield windows
    finally:
        del ALL_MASK_ATTENTION_FUNCTIONS["eager"]


def unmasked_windows(model: Any, masked: set[int | None]) -> list[str]:
    """Notes on windows that only transformers' cache has, so that a prompt sees beyond them."""
    layers = DynamicCache(config=model.config).layers if masked == {None} else []
    windows = {layer.sliding_window for layer in layers if getattr(layer, "is_sliding", False)}
    return [
        f"{type(model).__name__} does not mask by its sliding window: past {window} tokens, "
        "transformers drops old keys from its cache, and this model attends to them all"
        for window in sorted(windows)
    ]
