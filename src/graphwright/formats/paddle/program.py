"""A Paddle program, in the one form that both of its file formats are parsed into.

As in Paddle, it is a list of ops that write variables, and a variable may be written many times.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from graphwright.errors import Unsupported
from graphwright.graph import DType
from graphwright.record import Record

NESTING_LIMIT = 30

# Ours, then its code in protobuf, and its names in a JSON attribute and in a JSON type.
_ELEMENT_TYPES: Sequence[tuple[DType, *tuple[int | str, ...]]] = (
    (DType.boolean, 0, "bool", "t_bool"),
    (DType.i16, 1, "int16", "t_i16"),
    (DType.i32, 2, "int32", "t_i32"),
    (DType.i64, 3, "int64", "t_i64"),
    (DType.f16, 4, "float16", "t_f16"),
    (DType.f32, 5, "float32", "t_f32"),
    (DType.f64, 6, "float64", "t_f64"),
    (DType.u8, 20, "uint8", "t_ui8"),
    (DType.i8, 21, "int8", "t_i8"),
    (DType.bf16, 22, "bfloat16", "t_bf16"),
    (DType.c64, 23, "complex64", "t_c64"),
    (DType.c128, 24, "complex128", "t_c128"),
)
DTYPES: dict[int | str, DType] = {key: dtype for dtype, *keys in _ELEMENT_TYPES for key in keys}

Slots: TypeAlias = dict[int | str, list[str]]
"""An op's variables: by the slot's name in a .pdmodel, and by its position in JSON."""


class Variable(Record):
    """A variable's declared type. A tensor array has that of its items."""

    dtype: DType
    shape: tuple[int, ...]  # a negative dim is dynamic
    is_array: bool = False


class Block(Record):
    """A program's ops, or a body. Writing a variable that is not `local` changes it outside too."""

    operations: Sequence[Operation]
    local: Container[str] = ()
    arguments: Sequence[str] = ()
    results: Sequence[str] = ()
    shares_results: bool = False  # a branch gives the tensors themselves, and no copies


class Operation(Record):
    """An op. These three are in the same form whatever the file:

    `if` takes a condition, and gives the results of its first block or else of its second.
    `while` takes a condition and its block's first arguments. The block's results are the next.
    `undefined` writes the filler that Paddle gives a Python variable that has no value yet.
    """

    type: str
    inputs: Slots
    outputs: Slots
    attributes: Mapping[str, Any] = {}
    blocks: Sequence[Block] = ()


class Program(Record):
    block: Block
    variables: Mapping[str, Variable]
    feeds: Sequence[str]
    fetches: Sequence[tuple[str, str]]  # an output's name, and its variable
    weights: Sequence[str]  # in the order of their records
    release: tuple[int, int]  # of the Paddle that saved it, as far as the file tells


def variables_in(slots: Slots) -> list[str]:
    return [name for names in slots.values() for name in names if name]


def operations_in(block: Block) -> Iterator[Operation]:
    for operation in block.operations:
        yield operation
        for inner in operation.blocks:
            yield from operations_in(inner)


def check_nesting(depth: int) -> None:
    if depth > NESTING_LIMIT:
        raise Unsupported(f"its blocks are nested too deeply; the limit is {NESTING_LIMIT}")
