"""Tables of per-op functions. A function's module is imported when its op is first looked up."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Registry(Generic[K, V]):
    """A lazy table, which the modules of `package` fill as they are imported.

    The package's `index` module, written by `make generated`, gives the module for each
    `name_of(key)`. A table without a package needs no index.
    """

    def __init__(self, package: str | None = None, name_of: Callable[[K], str] = str) -> None:
        self.package, self.name_of = package, name_of
        self.entries: dict[K, V] = {}  # from the modules imported so far

    def add(self, key: K, value: V) -> None:
        if key in self.entries:
            raise ValueError(f"{self.name_of(key)} is registered twice in {self.package}")
        self.entries[key] = value

    def get(self, key: K) -> V | None:
        if key not in self.entries and (module := self.modules.get(self.name_of(key))):
            import_module(f"{self.package}.{module}")
        return self.entries.get(key)

    def complete(self) -> dict[K, V]:
        for module in sorted(set(self.modules.values())):
            import_module(f"{self.package}.{module}")
        return dict(self.entries)

    @cached_property
    def modules(self) -> dict[str, str]:
        """The module that registers each op, by the op's name."""
        index = import_module(f"{self.package}.index").OPS if self.package else {}
        return {name: module for module, names in index.items() for name in names.split()}
