"""Rewriting a program that writes in place as one in which no value changes.

A write to a view is carried back through each view above it, to the tensor that owns the storage.
Every other view of that storage is then stale, and is taken again when it is next read.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.names import Names
from graphwright.formats.pytorch import effects
from graphwright.formats.pytorch.program import (
    Argument,
    Body,
    Call,
    Ref,
    Step,
    WriteBack,
    refs_in,
    with_refs,
)
from graphwright.graph import Origin

MOST_STEPS = 1_000_000


class View(NamedTuple):
    parent: Variable
    call: Call
    source: Ref  # the parent, as it appears in the call
    position: int  # among the call's outputs


class Variable:
    """One tensor object of the program. `ref` holds its content as of `version` of its storage."""

    def __init__(self, ref: Ref, view: View | None = None) -> None:
        self.ref, self.view = ref, view
        self.base: Variable = view.parent.base if view else self
        self.version: int = self.base.version if view else 0
        self.is_restrided = False  # in place, so that another variable stands for it since

    def views(self) -> Iterator[Call]:
        """The calls that lead to it from the owner of its storage, the last one first."""
        view = self.view
        while view:
            yield view.call
            view = view.parent.view


class Functionaliser:
    """Runs calls on variables, and collects the functional steps that have the same effect."""

    def __init__(self, names: Names, is_known: Callable[[Call], bool]) -> None:
        self.steps: list[Step] = []
        self._names, self._is_known = names, is_known

    def run(
        self, body: Body, inputs: Sequence[Variable | None], *, keeps_names: bool = False
    ) -> list[Variable | Argument]:
        """Run a body, and return its outputs. One that is a constant stays as it is."""
        if len(inputs) != len(body.inputs):
            raise InvalidModel(f"a graph has {len(body.inputs)} inputs, but is given {len(inputs)}")
        pairs = zip(body.inputs, inputs, strict=True)
        scope = _Scope({ref.name: given for ref, given in pairs if isinstance(ref, Ref) and given})
        calls = cast(Sequence[Call], body.steps)
        used = {
            ref.name for args in (body.outputs, *(c.args for c in calls)) for ref in refs_in(args)
        }
        rename = self._names.claim if keeps_names else self._names.fresh
        for call in calls:
            if call.op in effects.CHECKS:
                continue
            try:
                results = self._call(call, scope, rename, used)
            except (InvalidModel, Unsupported) as error:
                raise error.within(call.origin) from error.__cause__
            scope.update(
                {r.name: x for r, x in zip(call.outputs, results, strict=False) if r and x}
            )
        return [scope[x.name] if isinstance(x, Ref) else x for x in body.outputs]

    def read(self, variable: Variable) -> Ref:
        """The variable's present content."""
        stale, current = [], variable
        while current.view and current.version != current.base.version:
            stale.append((current, current.view))
            current = current.view.parent
        for current, view in reversed(stale):
            call, current.ref = self._retaken(view), self._renamed(current.ref)
            outputs = [
                current.ref if i == view.position else None for i in range(len(call.outputs))
            ]
            self._emit(call.replace(outputs=tuple(outputs)))
            current.version = current.base.version
        return variable.ref

    def write(self, variable: Variable, value: Ref, origin: Origin) -> None:
        self.read(variable)
        written = [(variable, value)]
        while view := variable.view:
            variable = view.parent
            whole = self._renamed(variable.ref)
            call = self._retaken(view)
            self._emit(WriteBack(origin, call, view.position, variable.ref, value, (whole,)))
            if view.call.op in effects.OVERLAPPING:  # the write also shows elsewhere in the view
                written.clear()
            written.append((variable, value := whole))
        version = variable.version + 1
        for variable, value in written:
            variable.ref, variable.version = value, version

    def copy(self, variable: Variable, value: Ref, origin: Origin) -> None:
        """Write as `copy_` does, which broadcasts and casts the value."""
        old = self.read(variable)
        if (old.meta.dtype, old.meta.sizes) != (value.meta.dtype, value.meta.sizes):
            args, value = (old, value), self._renamed(old)
            self._emit(Call(origin, "copy", "default", ("self", "src"), args, (value,)))
        self.write(variable, value, origin)

    def _call(
        self, call: Call, scope: _Scope, rename: Callable[[str], str], used: set[str]
    ) -> Sequence[Variable | None]:
        if call.op in effects.REGIONS:
            return self._region(call, scope)
        if parts := effects.in_turn(call):
            return [x for part in parts for x in self._call(part, scope, rename, used)]
        write = effects.as_write(call) or self._hidden_write(call, used)
        if write is None or write.is_restriding:
            results = self._functional(write.call if write else call, scope, rename)
            if write and write.targets and results and results[0]:
                old = write.targets[0]
                scope[old.name].is_restrided |= results[0].ref.meta != old.meta
                scope[old.name] = results[0]
            return results
        if write.call.op == "set":
            raise Unsupported("it gives a tensor another storage")
        targets = [scope[ref.name] for ref in write.targets]
        if write.call.op == "copy" and _same_view(*(scope[r.name] for r in call.inputs)):
            return targets  # `x[i] += y` ends by copying x[i] onto itself
        functional = write.call
        if sum(map(bool, functional.outputs)) != len(targets):  # it does not return them all
            functional, rename = functional.replace(outputs=tuple(write.targets)), self._names.fresh
        made = self._emit_call(functional, scope, rename)
        for target, value in zip(targets, made.outputs, strict=True):
            if value:
                self.write(target, value, call.origin)
        return targets

    def _hidden_write(self, call: Call, used: set[str]) -> effects.Write | None:
        """An op without results, or a custom one whose results are unused, is there to write."""
        is_unused = not any(ref and ref.name in used for ref in call.outputs)
        is_custom = "::" in call.op and bool(call.overload) and not self._is_known(call)
        if call.outputs and not (is_unused and is_custom):
            return None
        tensors = [ref for ref in call.inputs if not ref.meta.is_number]
        return effects.Write(call.replace(outputs=()), tensors)

    def _functional(
        self, call: Call, scope: _Scope, rename: Callable[[str], str]
    ) -> list[Variable | None]:
        made, results = self._emit_call(call, scope, rename), list[Variable | None]()
        for index, ref in enumerate(made.outputs):
            parent = scope[source.name] if (source := effects.viewed(call, index)) else None
            if parent and effects.resolves(call, parent.views()):
                parent = None
            view = View(parent, made, parent.ref, index) if parent else None
            results.append(Variable(ref, view) if ref else None)
        return results

    def _region(self, call: Call, scope: _Scope) -> list[Variable | None]:
        for place, body in enumerate(call.args):
            if isinstance(body, Body):
                rest = call.args[place + 1 :]
                given = [x for arg in rest for x in (arg if isinstance(arg, tuple) else [arg])]
                given = [x for x in given if isinstance(x, Ref | complex | float | int)]
                inputs = [scope[x.name] if isinstance(x, Ref) else None for x in given]
                return [x if isinstance(x, Variable) else None for x in self.run(body, inputs)]
        raise InvalidModel("it has no body")

    def _emit_call(self, call: Call, scope: _Scope, rename: Callable[[str], str]) -> Call:
        args = with_refs(call.args, lambda ref: Ref(self.read(scope[ref.name]).name, ref.meta))
        assert isinstance(args, tuple)
        args = tuple([self._closed(arg) if isinstance(arg, Body) else arg for arg in args])
        outputs = tuple([ref and Ref(rename(ref.name), ref.meta) for ref in call.outputs])
        self._emit(made := Call(call.origin, call.op, call.overload, call.names, args, outputs))
        return made

    def _closed(self, body: Body) -> Body:
        """The body of a branch or a loop, which has no effect but its results."""
        inner = Functionaliser(self._names, self._is_known)
        inputs = [Variable(self._renamed(x)) if isinstance(x, Ref) else None for x in body.inputs]
        refs = tuple(variable.ref if variable else None for variable in inputs)
        outputs = tuple(map(inner.content, inner.run(body, inputs)))
        if any(variable and variable.version for variable in inputs):
            raise Unsupported("its body writes to a tensor from outside", "Clone the tensor first.")
        return Body(refs, tuple(inner.steps), outputs)

    def content(self, result: Variable | Argument) -> Argument:
        return self.read(result) if isinstance(result, Variable) else result

    def _retaken(self, view: View) -> Call:
        """The view's call, on the present content of its parent."""
        now = view.parent.ref
        args = with_refs(view.call.args, lambda ref: now if ref.name == view.source.name else ref)
        return view.call.replace(args=args)

    def _renamed(self, ref: Ref) -> Ref:
        return Ref(self._names.fresh(ref.name.rstrip("0123456789").rstrip("_")), ref.meta)

    def _emit(self, step: Step) -> None:
        self.steps.append(step)
        if len(self.steps) > MOST_STEPS:
            raise Unsupported(f"with its writes carried out, it has over {MOST_STEPS:,} nodes")


class _Scope(dict[str, Variable]):
    def __missing__(self, name: str) -> Variable:
        raise InvalidModel(f"it reads {name!r}, which nothing has produced")


def _same_view(first: Variable | None = None, second: Variable | None = None, *_: object) -> bool:
    """Whether two variables are the same views, with the same arguments, of one tensor."""
    while first and second and first is not second:
        if not (first.view and second.view and _recipe(first.view) == _recipe(second.view)):
            return False
        first, second = first.view.parent, second.view.parent
    return first is second


def _recipe(view: View) -> Iterable[object]:
    args = with_refs(view.call.args, lambda ref: None if ref.name == view.source.name else ref)
    return view.call.op, view.call.names, args, view.position
