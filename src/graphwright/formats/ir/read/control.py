"""If, Loop and TensorIterator."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.ir.layers import PortLink
from graphwright.formats.ir.node import IrBody, IrLayer, reads
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.shape import merged_axes
from graphwright.record import Record

_UNLIMITED = 2**30  # an unlimited trip count; exact even if a runtime computes Select in f32


@reads("If")
def if_(b: Builder, layer: IrLayer, condition: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    inputs = condition, *rest

    def branch(prefix: str, inner: Builder) -> list[Tensor]:
        body = layer.body(prefix)
        given = {link.inner: inputs[link.outer] for link in body.links.inputs}
        results = body.build(inner, _in_order(body, given))
        return [results[link.inner] for link in sorted(body.links.outputs, key=lambda x: x.outer)]

    return b.branch(condition, partial(branch, "then_"), partial(branch, "else_"))


@reads("Loop")
def loop(b: Builder, layer: IrLayer, trips: Tensor, go: Tensor, *rest: Tensor) -> list[Tensor]:
    count = b.cast(b.scalar(trips), DType.i64)
    (entry,) = count.fact.entries or (-1,)
    limits = [count]
    if count.fact.ints and dims.less(entry, 0):
        limits = []
    elif not dims.at_least(entry, 0):
        limits = [b.select(b.less(count, 0), _UNLIMITED, count)]
    return _Iteration(layer.body(), [trips, go, *rest]).build(b, limits, go)


@reads("TensorIterator")
def tensor_iterator(b: Builder, layer: IrLayer, *inputs: Tensor) -> list[Tensor]:
    iteration = _Iteration(layer.body(), inputs)
    return iteration.build(b, [] if iteration.sliced else [b.constant(1)], None)


class _Slicing(Record):
    """How a loop slices an input along an axis, or concatenates an output from its iterations."""

    axis: int
    part: int
    backward: bool

    def count(self, b: Builder, x: Tensor) -> Tensor:
        size = b.size(x, self.axis)
        return size if self.part == 1 else b.div(size, self.part)

    def taken(self, b: Builder, x: Tensor, iteration: Tensor) -> Tensor:
        index = b.sub(b.sub(self.count(b, x), 1), iteration) if self.backward else iteration
        if self.part == 1:
            return b.unsqueeze(b.gather(x, index, self.axis), self.axis)
        return b.gather(x, b.add(b.mul(index, self.part), b.range(0, self.part)), self.axis)

    def row(self, b: Builder, part: Tensor) -> Tensor:
        return b.squeeze(part, self.axis) if self.has_unit_axis(part.fact) else part

    def has_unit_axis(self, part: Fact) -> bool:
        return part.shape is not None and part.shape[self.axis] == 1

    def joined(self, b: Builder, rows: Tensor, part: Fact) -> Tensor:
        rows = b.slice(rows, 0, None, None, -1) if self.backward else rows
        axis = self.axis % part.rank
        rows = b.move_axis(rows, 0, axis)
        return rows if self.has_unit_axis(part) else merged_axes(b, rows, axis)


def _slicing(link: PortLink) -> _Slicing | None:
    if "axis" not in link.details:
        return None
    given = {"start": 0, "end": -1, "stride": 1, "part_size": 1, **link.details}
    axis, start, end, stride, part = (
        int(str(given[name])) for name in ("axis", "start", "end", "stride", "part_size")
    )
    if part < 1 or (start, end, stride) not in ((0, -1, part), (-1, 0, -part)):
        raise Unsupported("its port map iterates over only part of an axis")
    return _Slicing(axis, part, stride < 0)


class _Iteration:
    """Imports a Loop or a TensorIterator. Body inputs and results are identified by index."""

    def __init__(self, body: IrBody, inputs: Sequence[Tensor]) -> None:
        self._body, links = body, body.links
        self._given = {link.inner: inputs[link.outer] for link in links.inputs if link.outer >= 0}
        self.sliced = {link.inner: slicing for link in links.inputs if (slicing := _slicing(link))}
        self._counters = [link.inner for link in links.inputs if link.outer < 0]
        self._conditions = [link.inner for link in links.outputs if link.outer < 0]
        self._back_edges = [edge for edge in links.back_edges or () if edge[1] in self._given]
        outputs = sorted((link for link in links.outputs if link.outer >= 0), key=lambda x: x.outer)
        self._outputs = [(link.inner, _slicing(link)) for link in outputs]
        self._results: list[Tensor] = []  # from the latest import of the body

    def build(self, b: Builder, limits: list[Tensor], going: Tensor | None) -> list[Tensor]:
        limits += [slicing.count(b, self._given[index]) for index, slicing in self.sliced.items()]
        limit = reduce(b.minimum, limits) if limits else None
        carried = [result for result, _ in self._back_edges]
        initial = [self._given[index] for _, index in self._back_edges]
        outputs = b.loop(limit, going, initial, partial(self._step, carried))
        uncarried = [
            index
            for index, slicing in self._outputs
            if not slicing and self._slot(carried, index) < 0
        ]
        if uncarried:
            # Only loop-carried values have a final value, so rebuild with these carried too.
            attempt = [tensor.producer for tensor in outputs]
            facts = [self._results[index].fact for index in uncarried]
            initial += [
                b.full([d if type(d) is int else 0 for d in f.dims], 0, f.dtype) for f in facts
            ]
            carried += uncarried
            outputs = b.loop(limit, going, initial, partial(self._step, carried))
            b.graph.prune(attempt)
        stacks = iter(outputs[len(carried) :])
        return [
            slicing.joined(b, next(stacks), self._results[index].fact)
            if slicing
            else outputs[self._slot(carried, index)]
            for index, slicing in self._outputs
        ]

    def _slot(self, carried: list[int], result: int) -> int:
        """The index of a body result among the loop-carried values, or -1."""
        if result in carried:
            return carried.index(result)
        tensors = [self._results[index] for index in carried]
        return tensors.index(self._results[result]) if self._results[result] in tensors else -1

    def _step(
        self, carried: list[int], b: Builder, iteration: Tensor, *states: Tensor
    ) -> tuple[Tensor | None, list[Tensor], list[Tensor]]:
        given = self._given | {i: s for (_, i), s in zip(self._back_edges, states, strict=False)}
        given |= {i: slicing.taken(b, given[i], iteration) for i, slicing in self.sliced.items()}
        for index in self._counters:
            spec = self._body.inputs[index]
            counter = b.cast(iteration, spec.dtype or DType.i64)
            given[index] = b.unsqueeze(counter, *range(len(spec.shape or ())))
        results = self._results = self._body.build(b, _in_order(self._body, given))
        going = results[self._conditions[0]] if self._conditions else None
        rows = [slicing.row(b, results[index]) for index, slicing in self._outputs if slicing]
        return going, [results[index] for index in carried], rows


def _in_order(body: IrBody, given: dict[int, Tensor]) -> list[Tensor]:
    if len(given) != len(body.inputs):
        raise InvalidModel("its port map gives no value to one of the body's inputs")
    return [given[index] for index in range(len(given))]
