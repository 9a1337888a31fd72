"""What the reader functions of all formats share: typed attributes, and how they are called."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from inspect import CO_VARARGS
from types import EllipsisType
from typing import Any, TypeVar, get_args

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Parameter, Tensor
from graphwright.ops.builder import Builder

D = TypeVar("D")
Int = int  # Attributes has methods of these two names
Float = float

Reader = Callable[..., "Tensor | Sequence[Tensor | None]"]
"""`(b, node, *inputs)`. Give an optional input the default None. Raise Unsupported to refuse."""


class Attributes:
    """An attribute without a default is required. One that no reader asks for is refused."""

    def __init__(self, names: Iterable[str]) -> None:
        self._present = frozenset(names)
        self.unread = set(self._present)

    def has(self, name: str) -> bool:
        return name in self._present

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change the results."""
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
        """What a string attribute's value stands for."""
        value = self.string(name, default)
        if value not in meanings:
            raise Unsupported(f"{name} is {value!r}, which is none of {', '.join(meanings)}")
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
        """The value of an attribute that is present. `kind` is the name of the method asking."""
        raise NotImplementedError


def call_reader(
    reader: Reader, b: Builder, node: Attributes, inputs: Sequence[Tensor | None]
) -> Sequence[Tensor | None]:
    while inputs and inputs[-1] is None:
        inputs = inputs[:-1]
    required, most = _arity(reader)
    if len(inputs) < required or None in inputs[:required]:
        raise InvalidModel(f"it needs {required} inputs")
    if most is not None and len(inputs) > most:
        raise Unsupported(f"it has {len(inputs)} inputs, and only {most} are supported")
    outputs = reader(b, node, *inputs)
    if node.unread:
        raise Unsupported(f"the attribute {min(node.unread)!r} is not supported")
    return [outputs] if isinstance(outputs, Tensor) else outputs


def rollback(b: Builder, start: int) -> None:
    """Remove what a reader built before it refused. Its inputs stay, though nothing reads them."""
    for node in reversed(b.created[start:]):
        if node.graph is b.graph and not isinstance(node.op, Parameter):  # a capture may be shared
            b.graph.remove(node)
    del b.created[start:]


@cache
def _arity(reader: Reader) -> tuple[int, int | None]:
    code = reader.__code__
    most = code.co_argcount - 2
    return most - len(reader.__defaults__ or ()), None if code.co_flags & CO_VARARGS else most
