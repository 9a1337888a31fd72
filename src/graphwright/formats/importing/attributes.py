"""Format-independent access to a source node's attributes, for readers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, TypeVar, get_args

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType

D = TypeVar("D")
Int = int  # NodeView has methods of these two names
Float = float


class NodeView:
    """A source node's attributes and outputs. A format's subclass implements `_decode`.

    An attribute fetched without a default is required. One that the reader never fetches makes the
    node unsupported.
    """

    def __init__(self, op_type: str, attributes: Iterable[str], outputs: Sequence[str]) -> None:
        self.op_type, self.output_count, self.outputs = op_type, len(outputs), outputs
        self._present = frozenset(attributes)
        self.unread = set(self._present)

    def wants(self, output: Int) -> bool:
        """True if the source node has this optional output."""
        return output < self.output_count and bool(self.outputs[output])

    def has(self, name: str) -> bool:
        return name in self._present

    def ignore(self, *names: str) -> None:
        """Accept attributes without reading them, because they cannot change the results."""
        self.unread.difference_update(names)

    def int(self, name: str, default: D | EllipsisType = ...) -> Int | D:
        return self._get(name, "int", default)  # type: ignore[no-any-return]

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self._get(name, "flag", default))

    def float(self, name: str, default: D | EllipsisType = ...) -> Float | D:
        return self._get(name, "float", default)  # type: ignore[no-any-return]

    def string(self, name: str, default: D | EllipsisType = ...) -> str | D:
        return self._get(name, "string", default)  # type: ignore[no-any-return]

    def choice(self, name: str, default: str, meanings: Mapping[str, D]) -> D:
        """Look up a string attribute's value in `meanings`."""
        value = self.string(name, default)
        if value not in meanings:
            raise Unsupported(f"{name} is {value!r}, but must be one of {', '.join(meanings)}")
        return meanings[value]

    def word(self, name: str, default: str, literal: object) -> Any:
        """A string attribute, which must be one of the values of a `Literal` type."""
        return self.choice(name, default, {word: word for word in get_args(literal)})

    def ints(self, name: str, default: D | EllipsisType = ...) -> tuple[Int, ...] | D:
        return self._get(name, "ints", default)  # type: ignore[no-any-return]

    def floats(self, name: str, default: D | EllipsisType = ...) -> tuple[Float, ...] | D:
        return self._get(name, "floats", default)  # type: ignore[no-any-return]

    def strings(self, name: str, default: D | EllipsisType = ...) -> tuple[str, ...] | D:
        return self._get(name, "strings", default)  # type: ignore[no-any-return]

    def dtype(self, name: str, default: D | EllipsisType = ...) -> DType | D:
        return self._get(name, "dtype", default)  # type: ignore[no-any-return]

    def _get(self, name: str, kind: str, default: object) -> Any:
        if name not in self._present:
            if default is ...:
                raise InvalidModel(f"the attribute {name!r} is missing")
            return default
        self.unread.discard(name)
        return self._decode(name, kind)

    def _decode(self, name: str, kind: str) -> object:
        """Decode an attribute that is present. `kind` names the getter, such as "ints"."""
        raise NotImplementedError
