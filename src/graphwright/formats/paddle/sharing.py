"""Variables that may share a buffer, so that a write in place to one may or may not reach another.

That happens after `share_data`, and in JSON, whose branches and loops pass tensors on uncopied.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from graphwright.errors import Unsupported


class Carried(NamedTuple):
    """The variables that hold one of a loop's tensors: before it, in its body, and after it."""

    first: str
    argument: str
    next: str
    result: str


def _unknown_value(variable: str) -> Unsupported:
    return Unsupported(
        f"{variable!r} is read after a write to the data that it shares",
        "In the model, copy the tensor with paddle.assign before writing to it.",
    )


class Sharing:
    """Each method's `values` holds the name of each variable's current value."""

    def __init__(self) -> None:
        self._sharers: dict[str, set[str]] = {}
        self._overwritten: set[str] = set()  # variables
        self._stale: dict[str, str] = {}  # values that another variable overwrote, and whose

    def share(self, variable: str, sources: Iterable[str]) -> None:
        """Note that a variable has the buffer of one of the sources."""
        others = set[str]().union(*map(self._holders, sources))
        self._sharers.setdefault(variable, set()).update(others)
        for other in others:
            self._sharers.setdefault(other, set()).add(variable)

    def overwrite(self, variable: str, values: Mapping[str, str]) -> None:
        self._overwritten.add(variable)
        self._spoil(self._holders(variable) - {variable}, values)

    def check(self, value: str) -> None:
        if value in self._stale:
            raise _unknown_value(self._stale[value])

    def close_loop(
        self, carried: Sequence[Carried], read: Container[str], values: Mapping[str, str]
    ) -> None:
        """Add the sharing that starts on a loop's second trip, and that of its results."""
        later = {tensor: self._on_later_trips(tensor, carried) for tensor in carried}
        for tensor in carried:
            if tensor.argument in self._overwritten:
                self._spoil(later[tensor], values)
        for one, other in permutations(carried, 2):
            is_seen = one.argument in self._overwritten and other.argument in read
            if is_seen and other.next in self._holders(one.next):
                raise _unknown_value(other.argument)
        for tensor in carried:
            self.share(tensor.result, [tensor.first, *later[tensor]])

    def _on_later_trips(self, tensor: Carried, carried: Sequence[Carried]) -> set[str]:
        """The variables whose buffer an argument may get, also by way of other arguments."""
        found, count = self._holders(tensor.next), 0
        while len(found) > count:
            count = len(found)
            found = found.union(*(self._holders(x.next) for x in carried if x.argument in found))
        return found

    def _holders(self, variable: str) -> set[str]:
        return {variable, *self._sharers.get(variable, ())}

    def _spoil(self, variables: set[str], values: Mapping[str, str]) -> None:
        self._overwritten.update(variables)
        self._stale.update((values[name], name) for name in variables if name in values)
