"""Naming the leaves of `forward`'s arguments and results, from their serialised pytree specs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

Fields: TypeAlias = Mapping[str, Sequence[str]]  # of each kind of named tuple


def input_names(spec: str, arguments: Sequence[str] | None, fields: Fields) -> tuple[str, ...]:
    """An argument's name, followed in a container by the keys or positions, as in `past.0.key`."""
    positional, keywords = json.loads(spec)[1]["children_spec"]
    children = [*positional["children_spec"], *keywords["children_spec"]]
    if not arguments:
        arguments = [f"input_{index}" for index in range(len(positional["children_spec"]))]
        arguments += _keys(keywords, fields) or ()
    pairs = zip(arguments, children, strict=True)
    return tuple(path for name, child in pairs for path in _paths(child, str(name), fields))


def output_names(spec: str, fields: Fields) -> tuple[str, ...]:
    """The keys of a dict, a dataclass or a named tuple, or else `output_0`, `output_1`..."""
    root = json.loads(spec)[1]
    if (keys := _keys(root, fields)) is None:
        return tuple(f"output_{index}" for index, _ in enumerate(_paths(root, "", fields)))
    pairs = zip(keys, root["children_spec"], strict=True)
    return tuple(path for key, child in pairs for path in _paths(child, key, fields))


def _paths(node: Any, path: str, fields: Fields) -> Iterator[str]:
    if node["type"] is None:
        yield path
    children = node["children_spec"]
    for key, child in zip(_keys(node, fields) or range(len(children)), children, strict=True):
        yield from _paths(child, f"{path}.{key}", fields)


def _keys(node: Any, fields: Fields) -> list[str] | None:
    """A container's keys. Its context is free-form, so only the known forms count."""
    context, count = node["context"], len(node["children_spec"])
    if node["type"] == "collections.namedtuple":
        context = fields.get(context)
    elif node["type"] == "collections.defaultdict":
        context = context["dict_context"]
    elif isinstance(context, str):
        with suppress(ValueError):
            context = json.loads(context)
    match context:
        case [list() as keys, list()] if len(keys) == count:  # a dataclass, and its empty fields
            return list(map(str, keys))
        case list() if len(context) == count and all(isinstance(k, str | int) for k in context):
            return list(map(str, context))
    return None
