"""Signatures, by which one reader takes an op from either of Paddle's formats.

A signature such as `X #ShapeTensor|Shape|shape -> Out` lists the inputs and outputs in the order of
the JSON format, by the names of their slots in a .pdmodel.

    A|B|c   the first of these that the op has; one may be an attribute, which becomes a constant
    *A      a list of tensors
    #A      an i64 vector, whether it is given as one tensor, a list of scalars or an attribute
    _       a slot of no use to inference

The outputs are `Out` unless it says otherwise. Further outputs, such as `XShape`, serve training.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.paddle.program import Slots
from graphwright.record import Record


class Port(Record):
    names: tuple[str, ...]
    is_list: bool = False
    is_vector: bool = False

    @staticmethod
    def of(text: str) -> Port:
        return Port(tuple(text.lstrip("*#").split("|")), text[0] == "*", text[0] == "#")

    @property
    def is_unused(self) -> bool:
        return self.names == ("_",)


class Signature(Record):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @staticmethod
    def of(text: str) -> Signature:
        inputs, _, outputs = text.partition("->")
        return Signature(
            *(tuple(map(Port.of, side.split())) for side in (inputs, outputs or "Out"))
        )


def bind(ports: Sequence[Port], slots: Slots) -> tuple[list[list[str]], Slots]:
    """The variables of each port that is used, and the slots that belong to no port."""
    groups, rest = [], dict(slots)
    for place, port in enumerate(ports):
        given = [rest.pop(key) for key in (place, *port.names) if key in rest]
        if not port.is_unused:
            groups.append(given[0] if given else [])
    return groups, {key: names for key, names in rest.items() if names}
