"""Making names unique."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


class Names:
    """Allocates unique names. A generated name is never empty, nor one of the `reserved`."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._reserved = set(reserved)
        self._taken = {""}
        self._suffixes: Counter[str] = Counter()

    def claim(self, name: str) -> str:
        """Take `name`, even if it is reserved. If it is already taken, add a numeric suffix."""
        if name in self._taken:
            return self.fresh(name)
        self._taken.add(name)
        return name

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken or name in self._reserved:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._taken.add(name)
        return name
