"""Readers, writers and rules that extensions register. They override the built-in ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.graph import Op
    from graphwright.rewrite import Rule


class Extensions:
    """Readers and writers are keyed by format name, then by op."""

    def __init__(self) -> None:
        self.readers: defaultdict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)
        self.writers: defaultdict[str, dict[type[Op], Callable[..., Any]]] = defaultdict(dict)
        self.rules: list[Rule] = []


REGISTERED = Extensions()
"""The default set for a conversion. `graphwright.extension` registers into it."""
