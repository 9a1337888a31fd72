"""Rewriting variable assignments into SSA form, and finding which variables are state."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TypeAlias

from graphwright.formats.tensorflow.operations import (
    IS_STATE,
    VARIABLES,
    WRITTEN,
    Operation,
    in_order,
    is_write,
    original,
    producers_of,
)

_OVERWRITES = frozenset({"Assign", "AssignVariableOp"})
ASSIGNMENTS = _OVERWRITES | {"AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"}

_Uses: TypeAlias = Sequence[Operation | None]  # the variable that each input refers to, or None


def thread_variables(operations: Sequence[Operation], writes: Callable[[Operation], bool]) -> None:
    """Make each assignment output the variable's new value, and each later use consume it.

    A variable that changes in any other way, as inside a loop, is left for the importer to refuse.
    """
    made_by = producers_of(operations)
    uses = {op: [_variable_of(made_by, name) for name in op.inputs] for op in in_order(operations)}
    variables = _only_assigned(uses, writes)
    uses = {op: own for op, own in uses.items() if not _is_handle_alias(op, own)}
    last_assignments = _rewire_uses(uses, variables)
    _mark_state(last_assignments, consumed={name for op in uses for name in op.inputs})


def last_writes(operations: Sequence[Operation]) -> dict[str, str]:
    """For each variable that is changed, the control output of the last op that changes it."""
    made_by = producers_of(operations)
    writes = (op for op in in_order(operations) if is_write(op.kind) and op.inputs)
    changed = ((_variable_of(made_by, op.inputs[0]), op) for op in writes)
    return {variable.outputs[0]: op.outputs[-1] for variable, op in changed if variable}


def _variable_of(made_by: Mapping[str, Operation], name: str) -> Operation | None:
    """The variable that a tensor is a resource handle or a reference to, if any."""
    source = made_by.get(original(made_by, name, ("Identity",)))
    if source and source.kind == "VarHandleOp":
        return source
    source = made_by.get(name)  # an Identity of a reference variable is a read, not an alias
    while source and source.kind in ASSIGNMENTS:
        source = made_by.get(source.inputs[0])
    return source if source and source.kind in VARIABLES else None


def _only_assigned(
    uses: Mapping[Operation, _Uses], writes: Callable[[Operation], bool]
) -> set[Operation]:
    """The variables that are assigned to, and are not an input of any other op that writes."""
    assigned = {uses[op][0] for op in uses if op.kind in ASSIGNMENTS and op.inputs}
    excluded = {v for op in uses if op.kind not in ASSIGNMENTS and writes(op) for v in uses[op]}
    return {variable for variable in assigned - excluded if variable}


def _is_handle_alias(op: Operation, uses: _Uses) -> bool:
    return op.kind == "Identity" and any(v and v.kind == "VarHandleOp" for v in uses)


def _rewire_uses(
    uses: Mapping[Operation, _Uses], variables: set[Operation]
) -> dict[Operation, Operation]:
    """Point each use at the variable's latest value, and return each variable's last assignment.

    `uses` must be in topological order.
    """
    latest = {variable: variable.outputs[0] for variable in variables}
    last_assignments = {}
    for op, own in uses.items():
        op.inputs = [latest.get(v, n) if v else n for v, n in zip(own, op.inputs, strict=True)]
        if op.kind in ASSIGNMENTS and (target := own[0]) and target in latest:
            latest[target], last_assignments[target] = _output_new_value(op), op
    return last_assignments


def _output_new_value(assignment: Operation) -> str:
    """Turn an assignment into an op that computes the new value, and return that tensor's name."""
    value = f"{assignment.name}:0"
    if assignment.kind in _OVERWRITES:
        assignment.inputs = assignment.inputs[1:]
    assignment.outputs = list(dict.fromkeys([value, *assignment.outputs]))
    assignment.payload = {**assignment.payload, WRITTEN: ""}
    return value


def _mark_state(last_assignments: Mapping[Operation, Operation], consumed: Container[str]) -> None:
    """A variable is state if its initial value is consumed. Its last assignment stores it."""
    for variable, assignment in last_assignments.items():
        if variable.outputs[0] in consumed:
            variable.payload = {**variable.payload, IS_STATE: True}
            assignment.payload = {**assignment.payload, WRITTEN: variable.name}
