"""Immutable records: a faster-to-define replacement for frozen dataclasses.

A frozen dataclass compiles several methods when its module is imported. With hundreds of op classes
that would be most of our start-up time.
"""

from __future__ import annotations

from inspect import get_annotations
from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Record:
    """Annotated class attributes are fields. Records compare, hash and `match` by them."""

    fields: ClassVar[tuple[str, ...]] = ()
    _required: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        own = [name for name, hint in get_annotations(cls).items() if "ClassVar" not in str(hint)]
        cls.fields = tuple(dict.fromkeys([*cls.fields, *own]))
        cls._required = frozenset(name for name in cls.fields if not hasattr(cls, name))
        cls.__match_args__ = cls.fields  # type: ignore[attr-defined,misc]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        state = self.__dict__
        if args:
            state.update(zip(self.fields, args, strict=False))
        if not kwargs and len(self._required) <= len(args) <= len(self.fields):
            return  # the common case, since fields with defaults come last
        state.update(kwargs)
        if (
            len(state) != len(args) + len(kwargs)
            or not self._required <= state.keys()
            or (kwargs and kwargs.keys() - self.fields)
        ):
            raise TypeError(f"{type(self).__name__} has the fields {self.fields}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def field_values(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.fields])

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**dict(zip(self.fields, self.field_values(), strict=True)), **changes})

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.field_values() == other.field_values()

    def __hash__(self) -> int:
        return hash((type(self), self.field_values()) if self.fields else type(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.fields)
        return f"{type(self).__name__}({fields})"
