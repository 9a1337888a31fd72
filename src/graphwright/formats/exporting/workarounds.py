"""Workarounds: named rules that avoid the faults of a target's runtime, or warn of them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from importlib import import_module

from graphwright.errors import GraphwrightError
from graphwright.formats.exporting.marks import is_sealed, marked, marks_of
from graphwright.graph import ABSENT, Graph, Model, Node, Op, Origin, Tensor, Weight
from graphwright.ops.composite import as_tensors
from graphwright.passes.folding import fold_constants
from graphwright.record import Record
from graphwright.rewrite import Replacement, Rewriter, Rule, Trace
from graphwright.rewrite.observers import OBSERVERS


class Patcher(Rewriter):
    """The builder passed to a workaround. It marks each node that it builds."""

    def __init__(self, graph: Graph, model: Model) -> None:
        super().__init__(graph)
        self.model = model
        self.name = ""  # of the workaround that is being tried
        self.warnings: list[str] = []
        self._constants: dict[tuple[int, ...], list[Tensor]] = {}  # by shape

    def warn(self, text: str) -> None:
        """Add a note to the summary. It is prefixed with the node, and given once per model."""
        self.warnings.append(text)

    def sealed(self, op: Op, *inputs: Tensor) -> Tensor:
        """Add a node that is not folded, even if inference knows its values."""
        output = self(op, *inputs)
        assert self.origin
        output.producer.origin = marked(self.origin, (), sealed=True)
        output.fact = output.fact.without_values()
        return output

    def is_own(self, tensor: Tensor) -> bool:
        """Did this workaround build the tensor, now or in an earlier conversion?"""
        return self.name in marks_of(tensor.producer.origin)

    def constants_of(self, weight: Weight) -> list[Tensor]:
        """The constants with this value, in all of the model's graphs."""
        if not self._constants:
            for x in (x for node in self.model.graph.walk() for x in node.outputs):
                if x.weight:
                    self._constants.setdefault(x.weight.shape, []).append(x)
        return [x for x in self._constants.get(weight.shape, ()) if x.weight == weight]

    def forget_constants(self) -> None:
        self._constants.clear()

    def reroute(self, old: Tensor, build: Callable[[Tensor], Tensor]) -> None:
        """Give the consumers and names of `old` to `build(old)`, which has the same values."""
        consumers, names, new = list(old.consumers), old.names, build(old)
        for node in consumers:
            node.rewire([new if tensor is old else tensor for tensor in node.inputs])
        new.fact, new.names, old.names = old.fact.without_values(), names, []

    def inside(self, body: Graph) -> Patcher:
        """A builder that adds marked nodes to one of the root's bodies."""
        inner = Patcher(body, self.model)
        inner.name, inner.origin = self.name, self.origin
        return inner


class Workaround(Record):
    """A rule with its description: the runtime's `fault`, the `remedy`, and `when` it fires.

    The releases from `since` up to, but not including, `fixed_in` need it. None is no bound.
    One that is not `portable` relies on the runtime's arithmetic, so the evaluator cannot check it.
    """

    rule: Rule
    fault: str
    remedy: str
    when: str
    since: str | None = None
    fixed_in: str | None = None
    portable: bool = True

    @property
    def name(self) -> str:
        return self.rule.name

    def is_needed_by(self, release: str | None) -> bool:
        """Does this release of the runtime have the fault? None is the newest."""
        if release is None:
            return self.fixed_in is None
        has_begun = self.since is None or not is_older(release, self.since)
        return has_begun and (self.fixed_in is None or is_older(release, self.fixed_in))


def is_older(release: str, other: str) -> bool:
    return [*map(int, release.split("."))] < [*map(int, other.split("."))]


def workaround(
    *roots: type[Op] | str,
    fault: str,
    remedy: str,
    when: str,
    since: str | None = None,
    fixed_in: str | None = None,
    portable: bool = True,
) -> Callable[[Callable[..., Replacement]], Workaround]:
    """Make a workaround of a function `(b: Patcher, op, *inputs)`, which is called like a rule.

    It is tried once on each node, and never on the nodes that it built. A function that only edits
    the root's bodies or inputs returns `b.root.outputs`. That leaves the root unmarked, so the
    function must itself decline the next time.
    """
    details = fault, remedy, when, since, fixed_in, portable
    return lambda function: Workaround(Rule(roots, function), *details)


class Catalogue:
    """The workarounds in a package. A module is imported when a model has one of its root ops.

    The package's `index` module, written by `make generated`, lists the roots of each module.
    """

    def __init__(self, package: str | None = None) -> None:
        self.package = package

    def for_op(self, kind: type[Op]) -> list[Workaround]:
        names = {base.__name__ for base in kind.__mro__}
        modules = (module for module, roots in self._roots.items() if not names.isdisjoint(roots))
        return [w for module in modules for w in self.in_module(module) if w.rule.is_for(kind)]

    def complete(self) -> list[Workaround]:
        return [found for module in self._roots for found in self.in_module(module)]

    def in_module(self, name: str) -> list[Workaround]:
        module = import_module(f"{self.package}.{name}")
        found = (value for value in vars(module).values() if isinstance(value, Workaround))
        return [w for w in found if w.rule.function.__module__ == module.__name__]

    @cached_property
    def _roots(self) -> dict[str, list[str]]:
        index = import_module(f"{self.package}.index").OPS if self.package else {}
        return {module: names.split() for module, names in index.items()}


class Workarounds:
    """Applies the workarounds that a release needs to one model, and counts them in `trace`.

    It does not use the rewrite driver, which would merge a node that still needs a workaround with
    the equal node inside another's replacement.
    """

    def __init__(
        self,
        model: Model,
        catalogue: Catalogue,
        release: str | None,
        skip: Collection[str] = (),
        exempt: Collection[type[Op]] = (),
    ) -> None:
        """The `exempt` ops have an extension's writer, which takes the place of our workarounds."""
        self._model, self._catalogue, self._release, self._skip = model, catalogue, release, skip
        self._by_op: dict[type[Op], list[Workaround]] = {kind: [] for kind in exempt}
        self._visited: set[Node] = set()
        self._warned: set[tuple[str, str]] = set()
        self.trace: Trace = Counter()

    def apply(self) -> None:
        self._apply_to(self._model.graph)

    def patch(self, b: Rewriter, outputs: Replacement) -> Replacement:
        """Apply the workarounds to the core ops that a writer has just built."""
        if not any(self._for_op(type(node.op)) for node in b.created):
            return outputs
        _replace(b.graph, b.root, outputs)
        b.created[:] = self._visit(b.graph, b.created)
        return b.root.outputs

    def _apply_to(self, graph: Graph) -> None:
        graph.prune()
        self._visit(graph, graph.ordered())

    def _visit(self, graph: Graph, nodes: Sequence[Node]) -> list[Node]:
        """Try each node, and then its replacement. Returns all of those, producers first."""
        b, stack, tried = Patcher(graph, self._model), list(reversed(nodes)), []
        while stack:
            node = stack.pop()
            if node.graph is not graph or node in self._visited:
                continue
            self._visited.add(node)
            tried.append(node)
            for body in node.op.bodies:
                self._apply_to(body)
            try:
                outputs = _folded(b, node) or self._replacement(b, node)
            except GraphwrightError as error:
                raise error.within(node) from error.__cause__
            if outputs:
                _replace(graph, node, outputs)
            if outputs or b.created or node.op.bodies:
                b.forget_constants()
            if outputs or b.created or b.released:
                graph.prune([node, *b.created, *(tensor.producer for tensor in b.released)])
                stack += reversed(b.created)
                b.created.clear()
                b.released.clear()
        return tried

    def _replacement(self, b: Patcher, node: Node) -> Replacement:
        """The outputs from the first workaround that replaces the node, if any does."""
        for found in self._for_op(type(node.op)):
            if found.name in marks_of(node.origin):
                continue
            origin = node.origin or Origin(node.op.kind, node.op.kind)
            b.root, b.name, b.origin = node, found.name, marked(origin, [found.name])
            op, inputs = node.op, node.inputs
            outputs = found.rule.function(b, op, *node.arguments)
            if outputs is not None or b.warnings:
                self.trace[found.name] += 1
                for observer in OBSERVERS:
                    results = as_tensors(outputs) if outputs and found.portable else node.outputs
                    observer.rule_fired(found.name, node, op, inputs, results)
            self._note(b, found)
            if outputs is not None and outputs is not node.outputs:
                return outputs
        return None

    def _note(self, b: Patcher, found: Workaround) -> None:
        for text in b.warnings:
            if (found.name, text) not in self._warned:
                self._warned.add((found.name, text))
                self._model.notes.append(f"{b.root.origin}: {text}" if b.root.origin else text)
        b.warnings.clear()

    def _for_op(self, kind: type[Op]) -> list[Workaround]:
        if kind not in self._by_op:
            known = (w for w in self._catalogue.for_op(kind) if w.name not in self._skip)
            self._by_op[kind] = [w for w in known if w.is_needed_by(self._release)]
        return self._by_op[kind]


def _folded(b: Patcher, node: Node) -> Replacement:
    b.root, b.origin = node, node.origin
    return None if is_sealed(node) else fold_constants.function(b, node.op, *node.arguments)


def _replace(graph: Graph, node: Node, outputs: Replacement) -> None:
    assert outputs is not None
    for old, new in zip(node.outputs, as_tensors(outputs), strict=True):
        if new is not old and new is not ABSENT:
            new.fact = old.fact.sharpened_by(new.fact)
            graph.replace(old, new)
