"""A snapshot of one rewrite: what was computed before it, and what is computed after it."""

from collections import deque
from typing import NamedTuple

import numpy as np

from graphwright import dims
from graphwright.graph import ABSENT, Constant, Effect, Node, Op, Parameter, Result
from graphwright.graph.execution import apply
from graphwright.graph.text import format_op
from graphwright.ops.opaque import Opaque

NODE_LIMIT = 200  # tensors that are further upstream get generated values
ITERATION_LIMIT = 50


class TooCostly(Exception):
    """These inputs need too much time or memory."""


class Tick(Op):
    """Counts the runs of a body, since a loop may never end on generated inputs."""

    count: list

    purity = Effect.STATEFUL

    def evaluate(self):
        self.count[0] += 1
        if self.count[0] > ITERATION_LIMIT:
            raise TooCostly
        return ()


class Step(NamedTuple):
    """A node as it was at one moment."""

    op: Op
    inputs: tuple
    outputs: tuple
    requirements: tuple = ()

    @staticmethod
    def of(node, op=None, inputs=None):
        op, inputs = op or node.op, node.inputs if inputs is None else inputs
        return Step(op, tuple(inputs), tuple(node.outputs), tuple(node.requirements))

    def run(self, arguments):
        with np.errstate(all="ignore"):
            return apply(_counted(self.op, [0]), arguments)


def _counted(op, count):
    bodies = [body.copy() for body in op.bodies]
    for body in bodies:
        for node in body.nodes:
            node.op = _counted(node.op, count)
        body.insert(Node(Tick(count), [], None))
    return op.with_bodies(bodies) if bodies else op


def is_function(op):
    """Whether the evaluator can compute the op from its inputs alone."""
    return op.effect is Effect.PURE and not isinstance(op, Opaque)


def upstream(tensors, known=None):
    """The steps that compute the tensors, by output. The search stops at those in `known`."""
    steps, queue, count = dict(known or {}), deque(tensors), 0
    while queue and count < NODE_LIMIT:
        tensor = queue.popleft()
        if tensor is not ABSENT and tensor not in steps and is_function(tensor.op):
            step = Step.of(tensor.producer)
            steps |= dict.fromkeys(step.outputs, step)
            queue += step.inputs
            count += 1
    return steps


def in_order(tensors, steps):
    """The steps that the tensors need, producers first, and the tensors that no step computes."""
    order, leaves, done = [], [], {ABSENT}
    stack = list(reversed(tensors))
    while stack:
        tensor = stack[-1]
        if tensor in done:
            stack.pop()
        elif tensor not in steps:
            leaves.append(tensor)
            done.add(tensor)
        elif waiting := [x for x in steps[tensor].inputs if x not in done]:
            stack += reversed(waiting)
        else:
            order.append(steps[tensor])
            done.update(steps[tensor].outputs)
    return order, leaves


class Change:
    """Steps `old` and `new` compute the tensors in `pairs` from `leaves` and the `shared` steps.

    `before` and `after` give the step that computes each tensor.
    """

    def __init__(self, name, graph, before, after, pairs):
        self.name, self.graph, self.pairs = name, graph, pairs
        old, old_leaves = in_order([tensor for tensor, _ in pairs], before)
        new, new_leaves = in_order([tensor for _, tensor in pairs], after)
        self.leaves = list(dict.fromkeys([*old_leaves, *new_leaves]))
        self.shared, self.old, common = [], [], {ABSENT, *self.leaves}
        kept = {step.outputs: step for step in new}
        for step in old:
            twin = kept.get(step.outputs)
            same = twin and twin.op is step.op and twin.inputs == step.inputs
            if same and common.issuperset(step.inputs):
                self.shared.append(step)
                common.update(step.outputs)
            else:
                self.old.append(step)
        self.new = [step for step in new if step.outputs[0] not in common]
        # A rule may rely on the range of a random op, and no old value says what a new leaf holds.
        drawn = [x for x in self.leaves if x.op.effect is Effect.RANDOM]
        added = [x for x in new_leaves if x not in old_leaves]
        self.is_checkable = all(isinstance(x.op, Opaque) for x in drawn) and all(
            isinstance(x.op, Parameter) for x in added
        )

    @property
    def source(self):
        return [*self.shared, *self.old]

    def signature(self):
        """Equal for two changes of the same ops, constants and facts."""
        steps = [*self.source, *self.new]
        return hash((_signature(self.leaves, steps, sum(self.pairs, ())), len(self.old)))

    def __str__(self):
        labels = {ABSENT: "_"}

        def label(tensor):
            return labels.setdefault(tensor, f"%{len(labels)}")

        lines = [f"given {label(leaf)}: {leaf.fact}" for leaf in self.leaves]
        for title, steps in (("both", self.shared), ("before", self.old), ("after", self.new)):
            for op, inputs, outputs, _ in steps:
                if isinstance(op, Constant):
                    values = np.array2string(op.weight.array().ravel(), threshold=6)
                    labels[outputs[0]] = f"{op.weight}{values}"
                    continue
                results = ", ".join(f"{label(tensor)}: {tensor.fact}" for tensor in outputs)
                lines.append(
                    f"{title} {results} = {format_op(op)}({', '.join(map(label, inputs))})"
                )
                lines += (f"    {line}" for body in op.bodies for line in str(body).splitlines())
        lines += (f"{label(old)} becomes {label(new)}" for old, new in self.pairs)
        return "\n".join(lines)


def _signature(leaves, steps, results):
    numbers = {ABSENT: 0}

    def numbered(tensors):
        return tuple(numbers.setdefault(tensor, len(numbers)) for tensor in tensors)

    def described(fact):
        symbols = dims.symbols_of(*fact.shape or (), *fact.entries or ())
        return str(fact), str(fact.values), frozenset((s.name, s.low, s.high) for s in symbols)

    def of_body(body):
        nodes = (node for node in body.ordered() if not isinstance(node.op, Parameter | Result))
        return _signature(body.inputs, map(Step.of, nodes), body.outputs)

    parts = [numbered(leaves), *(described(leaf.fact) for leaf in leaves)]
    for op, inputs, outputs, _ in steps:
        kind = tuple(map(of_body, op.bodies)) or op
        parts.append((kind, numbered(inputs), numbered(outputs)))
    return (*parts, numbered(results))
