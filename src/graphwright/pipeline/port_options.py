"""Resolving the input and output names in `--layout`, `--mean`, `--scale` and `--state`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import add
from typing import TypeAlias, TypeVar

import numpy as np

from graphwright.errors import GraphwrightError, UsageError, unknown_name
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.option_syntax import Entries
from graphwright.graph import Graph, Model, Tensor
from graphwright.graph.model import Layout
from graphwright.passes import preprocess
from graphwright.pipeline.options import Channels, Lists, LoadOptions, as_tuple

T = TypeVar("T")
Layouts: TypeAlias = dict[str, tuple[Layout, Layout]]  # (source layout, target layout)


def state_pairs(graph: Graph, state: Lists | Mapping[str, str]) -> dict[str, str]:
    """Map each input that becomes state to the output that gives its next value."""
    inputs, outputs = input_names(graph), graph.output_names
    if isinstance(state, Mapping):
        pairs = list(state.items())
    else:
        names = {*inputs, *outputs}
        pairs = [
            pair for text in as_tuple(state) for pair in option_syntax.parse_pairs(text, names)
        ]
    pairs = [pair for x, y in pairs for pair in _expanded(x, y, inputs, outputs)]
    found = dict(pairs)
    if len(found) < len(set(pairs)):
        raise UsageError("one input is paired with two outputs")
    return found


def _expanded(
    old: str, new: str, inputs: Sequence[str], outputs: Sequence[str]
) -> list[tuple[str, str]]:
    """The pairs that `old->new` stands for. The text that each `*` matches is the same in both."""
    stars = _wildcards(old, inputs), _wildcards(new, outputs)
    if not any(stars):
        return [(_resolve_name("input", old, inputs), _resolve_name("output", new, outputs))]
    if stars[0] != stars[1]:
        raise UsageError(f"{old!r} and {new!r} must be patterns with the same number of *")
    olds, news = _matches("input", old, inputs), _matches("output", new, outputs)
    for own, others, side, pattern in ((olds, news, "output", new), (news, olds, "input", old)):
        for parts in (parts for parts in own if parts not in others):
            partner = "".join(map(add, pattern.split("*"), [*parts, ""]))
            raise UsageError(f"{own[parts]!r} has no partner: there is no {side} named {partner!r}")
    return [(name, news[parts]) for parts, name in olds.items()]


def _wildcards(name: str, names: Sequence[str]) -> int:
    return 0 if name in names or f"{name}:0" in names else name.count("*")


def _matches(side: str, pattern: str, names: Sequence[str]) -> dict[tuple[str, ...], str]:
    """The names that match a pattern, by the text that each `*` stands for."""
    regex = re.compile("(.*?)".join(map(re.escape, pattern.split("*"))) + "(?::0)?", re.DOTALL)
    found = {match.groups(): name for name in names if (match := regex.fullmatch(name))}
    if not found:
        raise UsageError(f"no {side} matches {pattern!r}", unknown_name(side, pattern, names).hint)
    return found


def with_state_ports(model: Model, options: LoadOptions) -> LoadOptions:
    """The options, as if `--state` also named the state that the reader gave ports."""
    inputs, outputs = input_names(model.graph), model.graph.output_names
    own = {x: y for x, y in model.state_ports.items() if x in inputs and y in outputs}
    return options.replace(state=own | state_pairs(model.graph, options.state)) if own else options


def fed_inputs(graph: Graph, options: LoadOptions) -> dict[str, Tensor]:
    """The inputs that do not become state. An option that names no input is for these alone."""
    state = state_pairs(graph, options.state)
    return {n: x for n, x in zip(input_names(graph), graph.inputs, strict=True) if n not in state}


def parsed_layouts(graph: Graph, options: LoadOptions) -> Layouts:
    def parsed(lists: Lists) -> dict[str, tuple[Layout, Layout | None]]:
        names = [*input_names(graph), *graph.output_names]
        entries = [e for text in as_tuple(lists) for e in option_syntax.parse_layouts(text, names)]
        return _by_name(entries, "layouts", graph, options, graph.output_names)

    sources, targets = parsed(options.layout), parsed(options.target_layout)
    if lone := targets.keys() - sources.keys():
        raise UsageError(f"{min(lone)!r} has a target layout, but no source layout")
    layouts = {name: (old, new or old) for name, (old, new) in sources.items()}
    return layouts | {name: (layouts[name][0], new) for name, (new, _) in targets.items()}


def channel_values(
    graph: Graph, options: LoadOptions, given: Channels | None
) -> dict[str, tuple[float, ...]]:
    """The mean or scale values, by input name. A single number applies to every float input."""
    names = input_names(graph)
    entries: Entries[tuple[float, ...]]
    if given is None:
        return {}
    if isinstance(given, Mapping):
        entries = [(name, _numbers(values)) for name, values in given.items()]
    elif isinstance(given, str) and ("[" in given or "(" in given):
        entries = option_syntax.parse_channels(given, names)
    elif np.ndim(given):
        entries = [(None, _numbers(given))]
    else:
        fed = fed_inputs(graph, options)
        signals = [name for name, x in fed.items() if _is_signal(x)]
        entries = [(name, _numbers(given)) for name in signals or fed]
    if not all(values for _, values in entries):
        raise UsageError("a mean or a scale has no values")
    return _by_name(entries, "lists of values", graph, options)


def _is_signal(x: Tensor) -> bool:
    """Whether an input holds floats or pixels, and not a mask or a count that the model casts."""
    floats = preprocess.as_floats(x)
    if floats is None:
        return False
    is_retyped = floats.producer.origin is None  # by --input
    return x.dtype.is_float or is_retyped or (x.dtype.is_integer and x.dtype.bits <= 16)


def _numbers(values: object) -> tuple[float, ...]:
    return tuple(option_syntax.parse_number(str(x)) for x in np.array(values, object).ravel())


def _by_name(
    entries: Entries[T], what: str, graph: Graph, options: LoadOptions, outputs: Sequence[str] = ()
) -> dict[str, T]:
    """Key the entries by tensor name. Unnamed entries are matched to the inputs by position."""
    inputs = input_names(graph)
    if any(name is None for name, _ in entries):
        listed = inputs if len(entries) == len(inputs) else [*fed_inputs(graph, options)]
        if len(entries) != len(listed):
            raise UsageError(
                f"there are {len(entries)} {what} for {len(listed)} inputs",
                f"Give each one an input name: {', '.join(listed)}.",
            )
        entries = [(name or own, x) for (name, x), own in zip(entries, listed, strict=True)]
    side = "input or output" if outputs else "input"
    found = {_resolve_name(side, name or "", [*inputs, *outputs]): value for name, value in entries}
    if len(found) < len(entries):
        raise UsageError(f"one tensor is given two {what}")
    return found


def _resolve_name(what: str, name: str, names: Sequence[str]) -> str:
    for spelling in (name, f"{name}:0"):
        if spelling in names:
            return spelling
    raise unknown_name(what, name, names)


def input_names(graph: Graph) -> list[str]:
    return [parameter.name for parameter in graph.parameters]


@contextmanager
def about_port(side: str, name: str) -> Iterator[None]:
    try:
        yield
    except GraphwrightError as error:
        raise error.within(f"{side} {name!r}") from error.__cause__
