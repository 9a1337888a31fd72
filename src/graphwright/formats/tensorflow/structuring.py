"""Turning Switch, Merge, Enter, Exit and NextIteration into If and While.

A loop is found from the Enters of its frame. Every other tensor gets a guard: the set of conditions
under which it is computed. A Merge whose inputs' guards differ only in one predicate's value is an
If or a Case, whose branches are the operations guarded by each value. Switches become identities.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import TypeAlias

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.operations import (
    AttrValues,
    Body,
    Operation,
    ancestors,
    constant_of,
    consumers_of,
    in_order,
    is_random,
    original,
    producers_of,
)
from graphwright.graph import Origin

Condition: TypeAlias = tuple[str, int]  # a predicate, and the Switch output that it selects
Guard: TypeAlias = frozenset[Condition]

_IN_LOOP: Condition = ("a loop runs", 1)
_NEVER: Condition = ("a constant has another value", 1)
_PLAIN_IDENTITIES = frozenset({"Identity", "RefIdentity"})
_SWITCH_N = "_SwitchN"
# These cost nothing to duplicate, so sharing one does not join two Ifs.
_FREE = frozenset({"Switch", _SWITCH_N, "Identity", "Const"})


class Structure:
    """A graph with TensorFlow 1 control flow rewritten to If, Case and While.

    `operations` also keeps the nodes inside branches, so that they can be named as outputs.
    A tensor in `cut` becomes a model input, and an input of the branch that computed it.
    """

    def __init__(self, operations: Sequence[Operation], cut: Container[str] = ()) -> None:
        self._cut = cut
        self._made_by = producers_of(operations)
        self._consumers = consumers_of(operations)
        self._guards: dict[str, Guard] = {}
        self._levels: dict[str, int] = {}  # the most Merges on any path to each tensor
        self._switches: dict[str, Operation] = {}  # one for each predicate
        self._loop_bodies: list[Body] = []  # conditions and bodies, filled in last
        frames: dict[bytes, list[Operation]] = {}
        for op in operations:
            if _kind(op) == "Enter":
                if len(op.inputs) != 1 or "frame_name" not in op.payload:
                    raise InvalidModel("it needs one input and a frame name").within(op.origin)
                frames.setdefault(op.payload["frame_name"].s, []).append(op)
        for enters in frames.values():
            self._add_loop(enters)
        for merges in self._grouped(self._find_guards()):
            self._add_if(merges)
        for body in self._loop_bodies:
            given = {*body.inputs, *(f"^{name.rpartition(':')[0]}" for name in body.inputs)}
            body.operations = list(ancestors(self._made_by, body.outputs, given))
        self.operations = [op for op in self._current() if not self._is_in_loop(op)]
        self.inside_loops = [op for op in self._current() if self._is_in_loop(op)]

    def is_conditional(self, op: Operation) -> bool:
        return any(self._guards.get(name) for name in (*op.outputs, *op.marks))

    def _is_in_loop(self, op: Operation) -> bool:
        return any(_IN_LOOP in self._guards.get(name, ()) for name in op.marks)

    def _current(self) -> list[Operation]:
        return list(dict.fromkeys(self._made_by.values()))

    def _install(self, op: Operation) -> None:
        self._made_by.update((name, op) for name in (*op.outputs, *op.marks) if name)

    def _consumers_of_kind(self, name: str, kind: str) -> list[Operation]:
        """A tensor's data consumers of one kind, looking through identities."""
        found, names = [], [name]
        for tensor in names:
            for op in dict.fromkeys(self._consumers.get(tensor, ())):
                if tensor in op.inputs and _kind(op) == kind:
                    found.append(op)
                elif op.inputs == [tensor] and _kind(op) == "Identity":
                    names += op.outputs
        return found

    def _add_loop(self, enters: list[Operation]) -> None:
        origin = Origin(enters[0].name.rpartition("/")[0] or enters[0].name, "While")
        inputs, inner, updated, outputs, predicates, exits = [], [], [], [], set(), []
        for enter in enters:
            merge, update = self._variable(enter)
            inputs.append(enter.inputs[0])
            inner.append(merge.outputs[0])
            updated.append(update)
            own_exits = []
            for switch in (
                self._consumers_of_kind(merge.outputs[0], "Switch") if merge is not enter else ()
            ):
                if self._is_loop_switch(switch):
                    predicates.add(switch.inputs[1])
                    own_exits += self._consumers_of_kind(switch.outputs[0], "Exit")
            outputs.append(own_exits[0].outputs[0] if own_exits else "")
            for extra in own_exits[1:]:
                identity = Origin(extra.name, "Identity")
                self._install(Operation(identity, outputs[-1:], extra.outputs, marks=extra.marks))
            exits += own_exits[:1]
            for name in (*enter.outputs, *enter.marks, *merge.outputs, *merge.marks):
                self._guards[name] = frozenset({_IN_LOOP})
        if len(predicates) != 1:
            raise InvalidModel("a loop needs one LoopCond").within(origin)
        condition, body = Body((), inner, [*predicates]), Body((), inner, updated)
        controls = [mark for enter in enters for mark in enter.controls]
        marks = [mark for op in exits for mark in op.marks]
        loop = Operation(
            origin, inputs, outputs, {"cond": condition, "body": body}, controls, marks
        )
        self._install(loop)
        self._loop_bodies += condition, body

    def _variable(self, enter: Operation) -> tuple[Operation, str]:
        """The op that gives a loop variable's current value, and the name of its next value."""
        for merge in self._consumers_of_kind(enter.outputs[0], "Merge"):
            for name in merge.inputs:
                step = self._made_by.get(name)
                if step and _kind(step) == "NextIteration":
                    identity = Origin(step.name, "Identity")
                    self._install(
                        Operation(
                            identity, step.inputs, step.outputs, {}, step.controls, step.marks
                        )
                    )
                    return merge, name
        return enter, enter.outputs[0]

    def _is_loop_switch(self, switch: Operation) -> bool:
        source = self._made_by.get(self._predicate(switch))
        return source is not None and source.kind == "LoopCond"

    def _predicate(self, switch: Operation) -> str:
        if len(switch.inputs) != 2:
            raise InvalidModel("it needs 2 inputs").within(switch.origin)
        return original(self._made_by, switch.inputs[1], _PLAIN_IDENTITIES)

    def _find_guards(self) -> dict[Operation, str]:
        """Compute every tensor's guard. Returns the Merges that end a branch, with predicates."""
        guards, merges = self._guards, {}
        # Loop variables already have guards. Leaving them out breaks the loop's cycles.
        for op in in_order([op for op in self._current() if not self._is_in_loop(op)]):
            guard: Guard = frozenset().union(*(guards.get(name, ()) for name in op.sources))
            level = max((self._levels.get(name, 0) for name in op.sources), default=0)
            if _kind(op) == "Merge":
                level += 1
                guard, predicate = self._merged(op)
                if predicate:
                    merges[op] = predicate
            guards.update(dict.fromkeys((*op.outputs, *op.marks), guard))
            self._levels.update(dict.fromkeys((*op.outputs, *op.marks), level))
            if _kind(op) == "Switch" and not self._is_loop_switch(op):
                self._guard_outputs(op, guard)
            guards.pop("", None)
        return merges

    def _guard_outputs(self, switch: Operation, guard: Guard) -> None:
        predicate, last = self._predicate(switch), len(switch.outputs) - 1
        if len(self._switches.setdefault(predicate, switch).outputs) != last + 1:
            raise Unsupported(f"{predicate!r} chooses among different numbers of branches")
        is_cut = predicate in self._cut or switch.inputs[1] in self._cut
        known = None if is_cut else constant_of(self._made_by.get(predicate))
        for index, name in enumerate(switch.outputs):
            if not isinstance(known, int):
                self._guards[name] = guard | {(predicate, index)}
            elif index != (known if 0 <= known < last else last):
                self._guards[name] = guard | {_NEVER}

    def _merged(self, merge: Operation) -> tuple[Guard, str]:
        """The guard of a Merge, and the predicate that chooses its input, if one does."""
        guards = {name: self._guards.get(name, frozenset()) for name in merge.inputs}
        live = [name for name, guard in guards.items() if _NEVER not in guard]
        if len(live) == 1:
            index = merge.inputs.index(live[0])
            origin = Origin(merge.name, "Merged")
            self._install(
                Operation(origin, live, merge.outputs, {"index": index}, marks=merge.marks)
            )
            return guards[live[0]], ""
        common = frozenset.intersection(*guards.values()) if guards else frozenset()
        own = [guards[name] - common for name in merge.inputs]
        if own and all(len(guard) == 1 for guard in own):
            predicate, conditions = min(own[0])[0], sorted(map(min, own))
            if predicate in self._switches and conditions == self._conditions(predicate):
                return common, predicate
        return common, ""  # it stays a Merge, which is refused if it is needed

    def _conditions(self, predicate: str) -> list[Condition]:
        return [(predicate, index) for index in range(len(self._switches[predicate].outputs))]

    def _grouped(self, predicates: dict[Operation, str]) -> Iterable[dict[Operation, str]]:
        """Group Merges whose branches share operations, one If per group, innermost first.

        Only Merges with equally many Merges upstream of their branches are joined, so that no If
        depends on itself. Otherwise the shared operations are duplicated. A random op must not be,
        so the later Merge then stays a Merge.
        """
        groups: dict[Operation, list[Operation]] = {}  # keyed by each group's leader
        leader: dict[Operation, Operation] = {}
        claims: dict[tuple[Operation, str], dict[int, Operation]] = {}
        for merge, predicate in predicates.items():
            sides = [self._branch(merge.inputs, side) for side in self._conditions(predicate)]
            inside = {op for side in sides for op in side}
            read = (name for op in inside for name in op.sources)
            outside = (name for name in read if self._made_by.get(name) not in inside)
            level = max((self._levels.get(name, 0) for name in outside), default=0)
            work = {op: claims.setdefault((op, predicate), {}) for op in inside}
            if any(is_random(op.kind) and own.keys() - {level} for op, own in work.items()):
                continue
            groups[merge], leader[merge] = [merge], merge
            others = {
                own.setdefault(level, merge) for op, own in work.items() if op.kind not in _FREE
            }
            for other in sorted(
                {leader[other] for other in others} - {merge}, key=lambda op: op.name
            ):
                groups[merge] += groups.pop(other)
            leader.update(dict.fromkeys(groups[merge], merge))
        inner_first = sorted(groups, key=lambda merge: -len(self._guards[merge.outputs[0]]))
        return [{merge: predicates[merge] for merge in groups[last]} for last in inner_first]

    def _branch(self, names: Iterable[str], condition: Condition) -> dict[Operation, None]:
        """The transitive producers of these tensors that are guarded by `condition`."""

        def inside(names: Iterable[str]) -> list[str]:
            guards = self._guards
            return [n for n in names if condition in guards.get(n, ()) and n not in self._cut]

        return ancestors(self._made_by, inside(names), reads=lambda op: inside(op.sources))

    def _add_if(self, merges: dict[Operation, str]) -> None:
        (first, predicate), *_ = merges.items()
        branches = []
        for condition in self._conditions(predicate):
            ends = []
            for merge in merges:
                index = [condition in self._guards[name] for name in merge.inputs].index(True)
                origin, taken = Origin(merge.name, "Merged"), [merge.inputs[index]]
                ends.append(Operation(origin, taken, merge.outputs, {"index": index}))
            branches.append([*self._branch((end.inputs[0] for end in ends), condition), *ends])
        captures: dict[str, None] = {}
        for branch in branches:
            own = {name for op in branch for name in op.outputs if name not in self._cut}
            captures |= {name: None for op in branch for name in op.inputs if name not in own}
        outputs = [name for merge in merges for name in merge.outputs]
        bodies = [Body(branch, list(captures), outputs) for branch in branches]
        attributes: AttrValues = {"then_branch": bodies[-1], "else_branch": bodies[0]}
        origin = Origin(first.name, "If")
        if self._switches[predicate].kind == _SWITCH_N:
            origin, attributes = Origin(first.name, "Case"), {"branches": bodies}
        marks = [mark for merge in merges for mark in merge.marks]
        self._install(Operation(origin, [predicate, *captures], outputs, attributes, marks=marks))


def _kind(op: Operation) -> str:
    return "Switch" if op.kind == _SWITCH_N else op.kind.removeprefix("Ref")
