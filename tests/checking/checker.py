"""The observer that checks each rewrite, and names the rule or pass that changed a result."""

from collections import Counter
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from graphwright.graph import ABSENT
from graphwright.ops.opaque import Opaque
from graphwright.rewrite.observers import OBSERVERS
from tests.checking.change import NODE_LIMIT, Change, Step, is_function, upstream
from tests.checking.trials import Trials

_CHECKS_PER_RULE = 100  # in one graph; a larger graph repeats itself

FIRED = set()  # the names of the rules that have fired in this process
_passed = set()  # tests convert one model several times


class WrongRewrite(AssertionError):
    def __init__(self, rule, difference):
        super().__init__(f"{rule} changed a result: {difference}")
        self.rule = rule


class Checker:
    """`fired` counts each rule's rewrites, and `checked` those that some input was found for."""

    def __init__(self, effort):
        self.fired, self.checked = Counter(), Counter()
        self._effort = effort
        self._checks = WeakKeyDictionary()

    def rule_fired(self, name, root, op, inputs, outputs):
        self._count(name)
        is_lowered = any(isinstance(tensor.op, Opaque) for tensor in outputs)
        if is_lowered or root.graph is None:  # a workaround may replace a whole region itself
            return
        if not is_function(op) or not self._has_budget(name, root.graph):
            return
        common = upstream(inputs)
        before = common | dict.fromkeys(root.outputs, Step.of(root, op, inputs))
        pairs = [
            (old, new)
            for old, new in zip(root.outputs, outputs, strict=True)
            if old.consumers and new is not ABSENT
        ]
        after = _new_steps([new for _, new in pairs], common)
        self._check(name, Change(name, root.graph, before, after, pairs))

    @contextmanager
    def running_pass(self, name, graph):
        outputs = graph.outputs
        before = upstream(outputs) if len(graph.nodes) <= NODE_LIMIT else None
        yield
        if before is not None and len(graph.nodes) <= NODE_LIMIT:
            pairs = list(zip(outputs, graph.outputs, strict=True))
            change = Change(name, graph, before, upstream(graph.outputs), pairs)
            # An op that cannot be evaluated gets generated values, which a new layout would move.
            if change.old and set(change.leaves) <= set(graph.inputs):
                self._count(name)
                self._check(name, change)

    def _count(self, name):
        self.fired[name] += 1
        FIRED.add(name)

    def _has_budget(self, name, graph):
        counts = self._checks.setdefault(graph, Counter())
        counts[name] += 1
        return counts[name] <= _CHECKS_PER_RULE

    def _check(self, name, change):
        if not change.is_checkable:
            return
        trials = Trials(change, self._effort)
        key = change.signature(), self._effort, tuple(step.op for step in trials.later)
        if hash(key) in _passed:
            self.checked[name] += 1
            return
        with unchecked():  # evaluating an op may rewrite a graph of its own
            difference = trials.difference()
        if difference:
            raise WrongRewrite(name, f"{difference}\n{change}")
        if trials.accepted:
            self.checked[name] += 1
            _passed.add(hash(key))


def _new_steps(tensors, common):
    """The steps after a rule. Where the search for the old ones stopped, this one stops too."""
    cut = {x for step in common.values() for x in step.inputs if x not in common}
    steps = upstream(tensors, common | dict.fromkeys(cut))
    return {tensor: step for tensor, step in steps.items() if step}


@contextmanager
def _observing(*observers):
    earlier = OBSERVERS.copy()
    OBSERVERS[:] = observers
    try:
        yield
    finally:
        OBSERVERS[:] = earlier


@contextmanager
def checking_rewrites(effort=1):
    """Raise WrongRewrite from any rewrite that changes a result. `effort` multiplies the trials."""
    checker = Checker(effort)
    with _observing(checker):
        yield checker


def unchecked():
    """Leave the checking mode, as for a rule that is wrong on purpose."""
    return _observing()
