"""What extensions have added. It takes precedence over graphwright's own tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphwright.graph import Op
    from graphwright.rewrite import Rule


class Extensions:
    """Readers and writers are by the format's name, and then by the op."""

    def __init__(self) -> None:
        self.readers: defaultdict[str, dict[str, Callable[..., Any]]] = defaultdict(dict)
        self.writers: defaultdict[str, dict[type[Op], Callable[..., Any]]] = defaultdict(dict)
        self.rules: list[Rule] = []


REGISTERED = Extensions()
"""What `graphwright.extension` adds to, and what a conversion uses unless it is given others."""
