"""Tracing each kind of block once. With symbolic sizes, torch takes most of a second for each.

A recorded run shows which blocks do the same to their inputs and weights. Export then runs the
first of each kind, and one op for each of the others, which `unrolling.py` spells out again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from graphwright.formats.checkpoint.step import NAMESPACE
from graphwright.formats.checkpoint.tracing.decoder import Decoder, Sizes
from graphwright.formats.checkpoint.tracing.recording import Event, Recorder, mapped, tensors_in

_OPS = torch.library.Library(NAMESPACE, "FRAGMENT")
_OPS.define("mark(str block, Tensor[] tensors) -> ()")
_OPS.define("repeat(str block, str model, Tensor[] tensors, Tensor[] like) -> Tensor[]")
_mark, _repeat = (getattr(getattr(torch.ops, NAMESPACE), name) for name in ("mark", "repeat"))
torch.library.register_fake(_mark.default, lambda *_: None, lib=_OPS)
torch.library.register_fake(
    _repeat.default,
    lambda *args: [x.new_empty_strided(x.shape, x.stride()) for x in args[-1]],
    lib=_OPS,
)


class _Run(NamedTuple):
    """One recorded call of a block."""

    name: str
    span: range  # of its events
    inputs: Any
    result: Any
    layers: list[int]  # of the cache, which it extends
    present: list[Any]
    spares_arguments: bool  # it has stored nothing in a container that it was given


class _Traced(NamedTuple):
    name: str
    result: Any
    outputs: list[Any]


class Blocks:
    """Stands between a decoder and its blocks: the items of its outermost module lists."""

    def __init__(self, decoder: Decoder, sizes: Sizes) -> None:
        self._decoder, self._blocks = decoder, dict(_blocks_of(decoder.model))
        self._forwards = {name: block.forward for name, block in self._blocks.items()}
        self._traced: dict[tuple[str, str], _Traced] = {}  # in the step that is running
        recorder, runs = Recorder(), list[_Run]()
        for name, block in self._blocks.items():
            block.forward = partial(self._recorded, recorder.events, runs, name)
        recorder.run(decoder, sizes)
        self._kinds = dict(self._repeatable(recorder.events, runs))
        for name, block in self._blocks.items():
            block.forward = (
                partial(self._once, name) if name in self._kinds else self._forwards[name]
            )
        decoder.model.register_forward_pre_hook(lambda *_: self._traced.clear())

    def _recorded(
        self, events: list[Event], runs: list[_Run], name: str, /, *args: Any, **kwargs: Any
    ) -> Any:
        layers, start = self._decoder.layers, len(events)
        fresh = [index for index, layer in enumerate(layers) if not layer.is_updated]
        inputs = mapped(self._inputs(name, args, kwargs), lambda x: x)
        result = self._forwards[name](*args, **kwargs)
        own = [index for index in fresh if layers[index].is_updated]
        is_spared = _ids(inputs) == _ids(self._inputs(name, args, kwargs))
        span, present = range(start, len(events)), self._entries(own)
        runs.append(_Run(name, span, inputs, result, own, present, is_spared))
        return result

    def _repeatable(
        self, events: Sequence[Event], runs: Sequence[_Run]
    ) -> Iterator[tuple[str, tuple[str, list[int]]]]:
        """The kind and the cache layers of each block that has no effect but its results."""
        outside, borrowed, end = list[Event](), set[int](), 0
        for run in runs:
            outside += events[end : run.span.start]
            own, end = events[run.span.start : run.span.stop], run.span.stop
            borrowed |= _ids([e.arguments for e in own]) - _ids(run.inputs) - _made(own)
        passed = _ids([[e.arguments for e in (*outside, *events[end:])], [r.inputs for r in runs]])
        calls = Counter(run.name for run in runs)
        for run in runs:
            own = events[run.span.start : run.span.stop]
            made = _made(own)
            leaks = made & borrowed or (made - _ids([run.result, run.present])) & passed
            is_plain = type(run.result) in (tuple, list) or torch.is_tensor(run.result)
            if is_plain and run.spares_arguments and not leaks and calls[run.name] == 1:
                yield run.name, (_signature(self._blocks[run.name], run, own), run.layers)

    def _once(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        kind, layers = self._kinds[name]
        inputs = list(tensors_in((self._inputs(name, args, kwargs), self._entries(layers))))
        key = kind, str([x.shape for x in inputs])
        if key not in self._traced:
            _mark(name, inputs)
            result = self._forwards[name](*args, **kwargs)
            _mark(name, outputs := list(tensors_in((result, self._entries(layers)))))
            self._traced[key] = _Traced(name, mapped(result, lambda x: x), outputs)
            return result
        model = self._traced[key]
        made = iter(_repeat(name, model.name, inputs, model.outputs))
        result = mapped(model.result, lambda _: next(made))
        for index in layers:
            self._decoder.layers[index].hold(next(made), next(made))
        return result

    def _inputs(self, name: str, args: Any, kwargs: Any) -> Any:
        block = self._blocks[name]
        return args, kwargs, list(block.parameters()), list(block.buffers())

    def _entries(self, layers: Sequence[int]) -> list[Any]:
        return [(self._decoder.layers[i].keys, self._decoder.layers[i].values) for i in layers]


def _blocks_of(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, child in module.named_children():
        if isinstance(module, torch.nn.ModuleList):
            yield prefix + name, child
        else:
            yield from _blocks_of(child, f"{prefix}{name}.")


def _ids(value: Any) -> set[int]:
    return set(map(id, tensors_in(value)))


def _made(events: Sequence[Event]) -> set[int]:
    """The new tensors. A call may also return its argument, as `to` does."""
    return {x for event in events for x in _ids(event.result) - _ids(event.arguments)}


def _sizes(block: Any) -> list[tuple[str, int]]:
    """Its integer settings but for layer indices. A short run hides a branch on one of them."""
    settings = (item for module in block.modules() for item in vars(module).items())
    return [(name, x) for name, x in settings if type(x) is int and "layer" not in name]


def _signature(block: Any, run: _Run, events: Sequence[Event]) -> str:
    """Equal for blocks that make the same calls on their own inputs, and share any other tensor."""
    numbers: dict[int, int] = {}

    def defined(x: Any) -> object:
        return numbers.setdefault(id(x), len(numbers)), x.dtype, x.shape, x.stride()

    def used(x: Any) -> object:
        return f"%{numbers[id(x)]}" if id(x) in numbers else f"@{id(x)}"

    lines = [type(block), _sizes(block), [defined(x) for x in tensors_in(run.inputs)]]
    lines += [(e.function, mapped(e.arguments, used), mapped(e.result, defined)) for e in events]
    return str([lines, mapped((run.result, run.present), used)])
