"""A model's variables: their initial values, and how they are kept between calls."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import prod

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.importing.request import Request
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.tflite.tensors import TensorInfo
from graphwright.formats.tflite.wiring import Body, Node, Variable, Wiring
from graphwright.graph import DType, Fact, Model, Origin, Parameter, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.state import Assign, ReadValue
from graphwright.ops.support.known import is_zero


class State:
    """A variable that the main graph writes is the runtime's state, or else a pair of ports."""

    def __init__(
        self, request: Request, wiring: Wiring, main: Body, convert: Callable[..., list[Tensor]]
    ) -> None:
        self._wiring, self._main, self._convert = wiring, main, convert
        self._streams = not request.options.keys().isdisjoint(["stateful", "explicit_state"])
        self._has_ports = "explicit_state" in request.options or not request.has_variables

    def readers(self) -> list[Node]:
        """A source node for the value that each variable has when a call starts."""
        main = self._main
        return [
            SourceNode(Origin(name, "variable"), [main.batches.get(v, "")], [name], v)
            for v, name in main.first.items()
        ]

    def writers(self) -> list[Node]:
        main = self._main
        names = {main.last[variable] for variable in main.first if main.writes(variable)}
        return [node for node in main.nodes if not names.isdisjoint(node.outputs)]

    def read(self, b: Builder, variable: Variable, x: Tensor | None) -> Tensor:
        """`x` is the input of the op that keeps its state in this variable, and gives the batch."""
        if variable.tensor:
            sizes = _sizes(b, variable, x)
            shape = tuple(size if isinstance(size, int) else None for size in sizes)
            least = [1 if size is None else size for size in shape]
            first = b.full(least, _zero(variable.tensor), variable.tensor.dtype)
        else:
            first, sizes = self._initial(b, variable), []
            shape = tuple(
                size if all(y.dims[axis : axis + 1] == (size,) for y in variable.assigned) else None
                for axis, size in enumerate(first.fact.static_shape or ())
            )
        name = self._main.first[variable]
        if not self._main.writes(variable) or self._starts_afresh(variable):
            return b.expand(first, sizes) if sizes else first
        if self._has_ports:
            fresh = b.graph.symbols.unnamed
            declared = [fresh(f"{name}_{i}") if n is None else n for i, n in enumerate(shape)]
            port = b.input(name, Fact(first.dtype, declared))
            port.names.clear()  # the source node names it
            return port
        value = b(ReadValue(name, first.dtype, shape), first)
        if sizes and None in shape:
            value = b.expand(value, sizes)
            value.fact = b.expand(first, sizes).fact.without_values()
        return value

    def _starts_afresh(self, variable: Variable) -> bool:
        """Converters give every sequence layer variables, even one that is not meant to stream."""
        is_sequence = variable.first_reader and "SEQUENCE" in variable.first_reader.kind
        return bool(is_sequence) and not self._streams

    def _initial(self, b: Builder, variable: Variable) -> Tensor:
        """The value that CALL_ONCE assigns."""
        for index in reversed(self._wiring.initialisers):
            body = self._wiring.body(index)
            if body.writes(variable):
                with suppress(InvalidModel):
                    (value,) = self._convert(b, body.nodes, [body.last[variable]], {})
                    if value.fact.static_shape is not None:
                        return value
        raise Unsupported("the file gives this variable no constant initial value")

    def write(self, model: Model) -> None:
        """Store the last value of each variable that the model reads."""
        b, tensors, main = Builder(model.graph), model.tensors(), self._main
        firsts = {name: v for v, name in main.first.items() if main.writes(v)}
        if any(name in tensors and self._starts_afresh(v) for name, v in firsts.items()):
            model.notes.append(
                "its sequence layers start from zeros in every call, as after TFLite's "
                "reset_all_variables; --stateful keeps their state between calls"
            )
        starts = {}
        for node in list(model.graph.nodes):
            op = node.op
            name = op.variable if isinstance(op, ReadValue) else getattr(op, "name", "")
            if not isinstance(op, ReadValue | Parameter) or name not in firsts or not node.origin:
                continue
            if (last := tensors.get(main.last[firsts[name]])) is None:
                model.notes.append(f"{name!r} keeps its value, as its update is cut away")
                last = node.output
            _check_fits(name, node.output.fact, last.fact)
            if _outgrows_reader(firsts[name], node.output.fact, last.fact):
                model.notes.append(
                    f"results may differ from TFLite's, whose kernel reads {name!r} at its "
                    "declared shape even after it has grown"
                )
            if isinstance(op, ReadValue):
                b(Assign(name), last)
            else:
                b.output(port := main.allocator.fresh(f"next_{name}"), last)
                model.state_ports = {**model.state_ports, name: port}
                starts[name] = self._tell_start(b, firsts[name], name, node.output.fact)
        if starts:
            model.notes.append(_feeding_note(starts))

    def _tell_start(self, b: Builder, variable: Variable, name: str, fact: Fact) -> str | None:
        """How a state input starts, or None for zeros. Several values become a further output."""
        if variable.tensor:
            value: float | None = _zero(variable.tensor)
        else:
            first = self._initial(b, variable)
            value = 0 if is_zero(first) else first.fact.scalar
            if value is None:
                b.output(port := self._main.allocator.fresh(f"initial_{name}"), first)
                return f"as the constant output {port!r}"
            if fact.static_shape is None:
                return f"with the shape {list(first.dims)} and filled with {value}"
        return f"filled with {value}" if value else None


def _feeding_note(starts: Mapping[str, str | None]) -> str:
    steps = [f"{name!r} {start}" for name, start in starts.items() if start]
    if len(steps) < len(starts):
        steps.append(f"{'any other' if steps else 'each'} state input as zeros")
    return f"start {', '.join(steps)}, and then feed each NAME the output next_NAME"


def _zero(tensor: TensorInfo) -> int:
    """What TFLite fills a variable tensor with."""
    levels = tensor.levels
    return levels.zero.array().item() if levels and levels.zero and tensor.dtype is DType.i8 else 0


def _sizes(b: Builder, variable: Variable, x: Tensor | None) -> list[Size]:
    """A variable tensor's shape, at the batch of the op that reads it."""
    assert variable.tensor
    shape, op = variable.tensor.shape, variable.first_reader
    if min(shape, default=0) < 0 or prod(shape) >> 31:
        raise InvalidModel(f"the variable has the shape {list(shape)}")
    if x is None or op is None or len(shape) != 2:
        return list(shape)
    axis = int(op.options.get("time_major", op.kind == "BIDIRECTIONAL_SEQUENCE_LSTM"))
    batch = x.dims[axis]
    return [batch if isinstance(batch, int) else b.size(x, axis), shape[1]]


def _outgrows_reader(variable: Variable, first: Fact, last: Fact) -> bool:
    """READ_VARIABLE resizes its result only if the file gives that no shape."""
    return first.shape != last.shape and any(y.shape for y in variable.read_as)


def _check_fits(name: str, first: Fact, last: Fact) -> None:
    """A dynamic size may change from call to call, as that of a cache does."""
    if last.dtype is DType.dynamic or last.shape is None:
        return
    is_alike = first.dtype is last.dtype and first.rank == last.rank
    pairs = zip(first.dims, last.dims, strict=False)
    if not is_alike or any(isinstance(old, int) and dims.differ(old, new) for old, new in pairs):
        raise Unsupported(f"the variable {name!r} changes from {first} to {last}")
