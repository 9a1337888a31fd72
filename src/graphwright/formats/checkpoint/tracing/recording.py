"""Recording what a model asks of torch, in a quick run with static sizes and no values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.overrides import TorchFunctionMode

from graphwright.formats.checkpoint.tracing.decoder import Decoder, Sizes


class Event(NamedTuple):
    """One call of a torch function. It keeps its tensors alive, so that their ids stay theirs."""

    function: Any
    arguments: Any
    result: Any


class Recorder(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.events: list[Event] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if result is None or any(True for _ in tensors_in(result)):  # not a query, such as `shape`
            self.events.append(Event(function, mapped((args, kwargs), lambda x: x), result))
        return result

    def run(self, decoder: Decoder, sizes: Sizes) -> None:
        with FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True):
            inputs = decoder.inputs(sizes)
            with self:
                outputs = decoder.model(*inputs)
        self.events.append(Event(None, outputs, None))


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, slice):
        yield from tensors_in((value.start, value.stop, value.step))
    elif isinstance(value, tuple | list | Mapping):
        items: Iterable[Any] = value.values() if isinstance(value, Mapping) else value
        for item in items:
            yield from tensors_in(item)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in plain containers, with each tensor changed, in the order of `tensors_in`."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, slice):
        return slice(*mapped((value.start, value.stop, value.step), change))
    if isinstance(value, Mapping):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value
