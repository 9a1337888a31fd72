"""Tables of per-op functions, whose modules are imported only as they are needed."""

from __future__ import annotations

from functools import cached_property
from importlib import import_module
from os import listdir
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Registry(Generic[K, V]):
    """The modules of `package` fill the table when imported. `common` ones are tried first."""

    def __init__(self, package: str, *common: str) -> None:
        self._package, self._common = package, common
        self._table: dict[K, V] = {}

    def add(self, key: K, value: V) -> None:
        self._table.setdefault(key, value)

    def override(self, key: K, value: V) -> None:
        self._table[key] = value

    def get(self, key: K) -> V | None:
        if key not in self._table:
            for module in self._modules:
                import_module(f"{self._package}.{module}")
                if key in self._table:
                    break
        return self._table.get(key)

    def beside(self, key: K, module: str) -> V | None:
        """Look up a key that only this one module can add."""
        if key not in self._table and module in self._modules:
            import_module(f"{self._package}.{module}")
        return self._table.get(key)

    def complete(self) -> dict[K, V]:
        for module in self._modules:
            import_module(f"{self._package}.{module}")
        return dict(self._table)

    @cached_property
    def _modules(self) -> list[str]:
        (folder,) = import_module(self._package).__path__
        present = sorted(name[:-3] for name in listdir(folder) if name.endswith(".py"))
        present.remove("__init__")
        return list(dict.fromkeys(name for name in (*self._common, *present) if name in present))
