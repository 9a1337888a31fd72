"""An exported program, as the parser gives it: calls, their arguments, and each value's type."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeAlias

from graphwright.graph import DType, Origin
from graphwright.record import Record


class Formula(Record):
    """A dynamic size or stride: sympy's text, and its value for the example inputs if known."""

    text: str
    hint: int | None = None


Extent: TypeAlias = int | Formula


class Meta(Record):
    """What tracing recorded of a value. A number is a SymInt, a SymFloat or a SymBool."""

    dtype: DType
    sizes: tuple[Extent, ...] = ()
    strides: tuple[Extent, ...] = ()
    offset: Extent = 0
    device: str = ""
    is_number: bool = False


class Ref(Record):
    """A tensor or a number that the program computes."""

    name: str
    meta: Meta


class Foreign(Record):
    """An argument that no reader can use, such as a script object."""

    what: str


Argument: TypeAlias = "Ref | Body | Foreign | DType | complex | str | tuple[Argument, ...] | None"


class Call(Record):
    """One use of an op. `op` is its name, with `NAMESPACE::` before it unless that is `aten`.

    An argument that has its default value may be left out. A name is empty for a positional one.
    """

    origin: Origin
    op: str
    overload: str
    names: tuple[str, ...]
    args: tuple[Argument, ...]
    outputs: tuple[Ref | None, ...]

    def arg(self, name: str) -> Argument:
        return self.args[self.names.index(name)] if name in self.names else None

    @property
    def inputs(self) -> list[Ref]:
        return list(refs_in(self.args))


class WriteBack(Record):
    """A tensor after one of its views has been overwritten with `value`.

    The view is output `index` of the call `view`, which has `parent` among its inputs.
    """

    origin: Origin
    view: Call
    index: int
    parent: Ref
    value: Ref
    outputs: tuple[Ref]

    @property
    def inputs(self) -> list[Ref]:
        return [*self.view.inputs, self.value]


Step: TypeAlias = Call | WriteBack


class Body(Record):
    """A graph: the program's own, or one that a higher-order op takes."""

    inputs: tuple[Argument, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Argument, ...]


class Port(Record):
    """The role of one input or output of the program's graph.

    A `stored` input is a parameter, a buffer or a constant. A `stored` or `mutated` output is the
    new value of a stored or a user's input, which `name` then names.
    """

    role: Literal["user", "stored", "mutated", "other"]
    name: str = ""


class Program(Record):
    body: Body
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    input_names: tuple[str, ...]  # one for each user's input
    output_names: tuple[str, ...]
    ranges: Mapping[str, tuple[int | None, int | None]]  # of each symbol


def refs_in(argument: Argument) -> Iterator[Ref]:
    if isinstance(argument, Ref):
        yield argument
    elif isinstance(argument, tuple):
        for item in argument:
            if isinstance(item, Ref | tuple):
                yield from refs_in(item)


def with_refs(argument: Argument, change: Callable[[Ref], Argument]) -> Argument:
    if isinstance(argument, tuple):
        return tuple([with_refs(item, change) for item in argument])
    return change(argument) if isinstance(argument, Ref) else argument
