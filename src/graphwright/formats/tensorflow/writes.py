"""Variables that the model assigns to as it runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphwright.formats.tensorflow.operations import (
    IS_STATE,
    VARIABLES,
    WRITTEN,
    Operation,
    in_order,
    makers,
    original,
)

_OVERWRITES = frozenset({"Assign", "AssignVariableOp"})
ASSIGNMENTS = _OVERWRITES | {"AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"}


def thread_variables(operations: Sequence[Operation], writes: Callable[[Operation], bool]) -> None:
    """Make each assignment yield the new value, and each later use read that.

    A variable that changes in any other way, as inside a loop, is left for the reader to refuse.
    """
    made_by = makers(operations)

    def variable(name: str) -> Operation | None:
        source = made_by.get(original(made_by, name, ("Identity",)))
        if source and source.kind == "VarHandleOp":
            return source
        source = made_by.get(name)  # an identity of an older variable is a read, not an alias
        while source and source.kind in ASSIGNMENTS:
            source = made_by.get(source.inputs[0])
        return source if source and source.kind in VARIABLES else None

    ordered = in_order(operations)
    uses = {op: [variable(name) for name in op.inputs] for op in ordered}
    written = {uses[op][0] for op in ordered if op.kind in ASSIGNMENTS and op.inputs}
    written -= {v for op in ordered if op.kind not in ASSIGNMENTS and writes(op) for v in uses[op]}
    current = {v: v.outputs[0] for v in written if v}
    last: dict[Operation, Operation] = {}
    read: set[str] = set()
    for op in ordered:
        if op.kind == "Identity" and any(v and v.kind == "VarHandleOp" for v in uses[op]):
            continue
        op.inputs = [
            current.get(v, n) if v else n for v, n in zip(uses[op], op.inputs, strict=True)
        ]
        if op.kind in ASSIGNMENTS and (target := uses[op][0]) and target in current:
            if op.kind in _OVERWRITES:
                op.inputs = op.inputs[1:]
            current[target], last[target] = f"{op.name}:0", op
            op.outputs = list(dict.fromkeys([current[target], *op.outputs]))
            op.payload = {**op.payload, WRITTEN: ""}
        read.update(op.inputs)
    for target, op in last.items():
        if target.outputs[0] in read:
            target.payload = {**target.payload, IS_STATE: True}
            op.payload = {**op.payload, WRITTEN: target.name}
