"""Joining the pieces of a branch in a .pdmodel into one `if`.

Paddle 2 writes a block under `c`, a block under `not c`, and a `select_input` for each result.
Read one by one they would be right too, but would make three branches and hide the results' shapes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphwright.formats.paddle.program import Operation, variables_in


def with_branches_joined(operations: Sequence[Operation]) -> list[Operation]:
    joined: list[Operation] = []
    start: int | None = None  # of the last `if`
    touched: set[str] = set()  # the variables that are read or written since then
    masks: set[str] = set()  # those that hold its condition as a number
    for operation in operations:
        if _is_else(joined[-2:], operation):
            negation, then = joined.pop(), joined.pop()
            joined.append(negation)
            operation = then.replace(blocks=[then.blocks[0], operation.blocks[0]])
        read, written = variables_in(operation.inputs), variables_in(operation.outputs)
        if operation.blocks:
            is_branch = operation.type == "if" and not _writes(operation, read)
            start, touched, masks = len(joined) if is_branch else None, set(), set()
        elif start is not None:
            if _selects(operation, masks, touched):
                joined[start] = _with_result(joined[start], operation)
                touched.update(written)
                continue
            masks.difference_update(written)
            if operation.type == "cast" and read == joined[start].inputs[0]:
                masks.update(written if touched.isdisjoint(read) else ())
            else:
                touched.update(read)
            touched.update(written)
        joined.append(operation)
    return joined


def _is_else(before: Sequence[Operation], last: Operation) -> bool:
    if [operation.type for operation in (*before, last)] != ["if", "logical_not", "if"]:
        return False
    first, negation = before
    condition, opposite = first.inputs[0], last.inputs[0]
    return (
        (variables_in(negation.inputs), variables_in(negation.outputs)) == (condition, opposite)
        and condition != opposite
        and not first.blocks[1].operations
        and not _writes(first, [*condition, *opposite])
    )


def _selects(operation: Operation, masks: set[str], touched: set[str]) -> bool:
    choices, results = operation.inputs.get("X", []), variables_in(operation.outputs)
    return (
        operation.type == "select_input"
        and (len(choices), len(results)) == (2, 1)
        and not masks.isdisjoint(operation.inputs.get("Mask", []))
        and touched.isdisjoint([*choices, *results])
    )


def _with_result(branch: Operation, selection: Operation) -> Operation:
    pairs = zip(branch.blocks, reversed(selection.inputs["X"]), strict=True)
    return branch.replace(
        blocks=[block.replace(results=[*block.results, name]) for block, name in pairs],
        outputs={0: variables_in(branch.outputs) + variables_in(selection.outputs)},
    )


def _writes(operation: Operation, names: Sequence[str]) -> bool:
    return any(name in names for name in _written(operation))


def _written(operation: Operation) -> Iterator[str]:
    yield from variables_in(operation.outputs)
    for block in operation.blocks:
        for inner in block.operations:
            yield from _written(inner)
