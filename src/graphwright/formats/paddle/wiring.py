"""Turning a program, whose variables are overwritten, into nodes that write each name once.

The last value of a variable keeps its name, as that is what Paddle would fetch. A body's writes to
outer variables become further results of its `if` or `while`.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from typing import TypeAlias

from graphwright.errors import InvalidModel
from graphwright.formats.importing.source_graph import SourceNode
from graphwright.formats.names import Names
from graphwright.formats.paddle.node import Body, Call, signature_of
from graphwright.formats.paddle.program import Block, Operation, Program, Variable, variables_in
from graphwright.formats.paddle.sharing import Carried, Sharing
from graphwright.formats.paddle.signature import bind
from graphwright.graph import DType, Origin

Nodes: TypeAlias = list[SourceNode[Call]]
Values: TypeAlias = MutableMapping[str, str]  # the name of each variable's current value


class Wiring:
    def __init__(self, program: Program) -> None:
        self._variables, operations = program.variables, program.block.operations
        self._reads = Counter(name for op in operations for name in _reads(op))
        self._reads.update(variable for _, variable in program.fetches)
        self._names = Names([*program.variables, *(name for name, _ in program.fetches)])
        self._undefined: set[str] = set()  # values that are fillers
        self._ending: set[str] = set()  # variables that the current op is the last to write
        self._sharing = Sharing()

        values = {name: self._names.claim(name) for name in (*program.feeds, *program.weights)}
        last = {name: op for op in operations for name in self._writes(op)}
        self._written = last.keys()
        self.nodes: Nodes = []
        for operation in operations:
            self._ending = {name for name in self._writes(operation) if last[name] is operation}
            self._add(operation, values, self.nodes)
        self.outputs = [self._fetch(name, values, variable) for name, variable in program.fetches]
        self.updated_weights = [name for name in program.weights if values[name] != name]

    def _fetch(self, name: str, values: Values, variable: str) -> str:
        if (value := self._value(values, variable)) != name:
            name = self._names.claim(name)
            self.nodes.append(SourceNode(Origin(name, "assign"), [value], [name], Call()))
        return name

    def _add(self, operation: Operation, values: Values, nodes: Nodes) -> None:
        if operation.type == "if":
            self._add_branch(operation, values, nodes)
        elif operation.type == "while":
            self._add_loop(operation, values, nodes)
        elif operation.type == "undefined":
            for variable in variables_in(operation.outputs):
                filler = self._filler(variable, nodes, self._name(variable))
                values[variable] = filler
                self._undefined.add(filler)
        else:
            self._add_plain(operation, values, nodes)

    def _add_plain(self, operation: Operation, values: Values, nodes: Nodes) -> None:
        read, counts, unknown = variables_in(operation.inputs), None, []
        if signature := signature_of(operation.type):
            groups, rest = bind(signature.inputs, operation.inputs)
            read = [name for group in groups for name in group]
            counts, unknown = list(map(len, groups)), list(rest)
        inputs, written = [self._value(values, name) for name in read], self._results(operation)
        overwritten = values.keys() & written  # `assign` does not read its target
        outputs = self._assign(values, written)
        if operation.type == "assign" and self._undefined.intersection(inputs):
            self._undefined.update(outputs)
        if operation.type == "share_data" and len(read) == len(written) == 1:
            self._sharing.share(written[0], read)
        else:
            for variable in overwritten:
                self._sharing.overwrite(variable, values)
        call = Call(operation.attributes, list(map(self._variables.get, written)), counts, unknown)
        nodes.append(SourceNode(_origin(operation, outputs), inputs, outputs, call))

    def _add_branch(self, operation: Operation, values: Values, nodes: Nodes) -> None:
        condition = [self._value(values, name) for name in variables_in(operation.inputs)]
        results, changed = variables_in(operation.outputs), self._changed(operation, values)
        if [len(block.results) for block in operation.blocks] != [len(results)] * 2:
            raise InvalidModel("an `if` needs two blocks, each with a result for each output")
        sides = [self._body(block, values, ()) for block in operation.blocks]
        picks = [[*block.results, *changed] for block in operation.blocks]
        bodies = []
        for (inner, _, ends), own, others in zip(sides, picks, reversed(picks), strict=True):
            outputs, fillers = self._values_or_fillers(ends, own, others, inner)
            bodies.append(Body(inner, (), outputs, fillers))
        outputs = self._assign(values, [*results, *changed])
        self._undefined.update(outputs[i] for i in set(bodies[0].fillers) & set(bodies[1].fillers))
        if operation.blocks[0].shares_results:
            for result, *sources in zip(
                results, *(x.results for x in operation.blocks), strict=True
            ):
                self._sharing.share(result, sources)
        nodes.append(_control_node(operation, condition, outputs, bodies))

    def _add_loop(self, operation: Operation, values: Values, nodes: Nodes) -> None:
        read, results = variables_in(operation.inputs), variables_in(operation.outputs)
        shapes = [(len(block.arguments) + 1, len(block.results)) for block in operation.blocks]
        if shapes != [(len(read), len(read))] or len(results) != len(read) - 1:
            raise InvalidModel("the inputs, block and outputs of a `while` do not fit each other")
        (block,), changed = operation.blocks, self._changed(operation, values)
        carried = [*read[1:], *changed]
        first, fillers = self._values_or_fillers(values, carried, carried, nodes)
        inputs = [self._value(values, read[0]), *first]
        places = map(Carried, read[1:], block.arguments, block.results[1:], results)
        shared = [x for x in places if not self._variables[x.argument].is_array]  # those are copied
        for tensor in shared:
            self._sharing.share(tensor.argument, [tensor.first])
        inner, arguments, ends = self._body(block, values, [*block.arguments, *changed])
        nexts = [self._value(ends, name) for name in (*block.results, *changed)]
        body = Body(inner, arguments, nexts, fillers)
        self._sharing.close_loop(shared, set(_reads(operation)), values)
        outputs = self._assign(values, [*results, *changed])
        nodes.append(_control_node(operation, inputs, outputs, [body]))
        for value in nodes[-1].implicit:  # the next trip reads it again
            self._sharing.check(value)

    def _body(
        self, block: Block, outer: Values, arguments: Sequence[str]
    ) -> tuple[Nodes, list[str], Values]:
        """A block's nodes, the names of its arguments, and the values at its end."""
        ending, self._ending = self._ending, set()
        values, nodes = ChainMap({}, outer), Nodes()
        inputs = self._assign(values, arguments)
        for operation in block.operations:
            self._add(operation, values, nodes)
        self._ending = ending
        return nodes, inputs, values

    def _changed(self, operation: Operation, values: Values) -> list[str]:
        """The outer variables that an op's blocks write, and whose new value may be read."""
        # A read inside a loop counts, since it may be of what the trip before wrote.
        inside = Counter(_reads(operation) if operation.type == "if" else ())
        return [
            name
            for name in dict.fromkeys(self._outer_writes(operation))
            if self._reads[name] > (0 if self._is_defined(values, name) else inside[name])
        ]

    def _writes(self, operation: Operation) -> list[str]:
        return [*self._results(operation), *self._outer_writes(operation)]

    def _outer_writes(self, operation: Operation) -> Iterator[str]:
        for block in operation.blocks:
            for inner in block.operations:
                yield from (x for x in self._writes(inner) if x and x not in block.local)

    def _results(self, operation: Operation) -> list[str]:
        """An op's variables in the order of its reader's outputs, with "" for an omitted one."""
        if operation.blocks or not (signature := signature_of(operation.type)):
            return variables_in(operation.outputs)
        groups, rest = bind(signature.outputs, operation.outputs)
        # A training output that is read is kept, to be refused. One that is an input is unchanged.
        inputs = variables_in(operation.inputs)
        extra = [name for name in variables_in(rest) if self._reads[name] and name not in inputs]
        return [name for group in groups for name in group or [""]] + extra

    def _assign(self, values: Values, variables: Sequence[str]) -> list[str]:
        names = [variable and self._name(variable) for variable in variables]
        values.update(zip(variables, names, strict=True))
        return names

    def _name(self, variable: str) -> str:
        is_last = variable in self._ending
        return self._names.claim(variable) if is_last else self._names.fresh(variable)

    def _value(self, values: Values, variable: str) -> str:
        """With no value yet, it is a name that nothing produces: an error only if it is needed."""
        if (value := values.get(variable)) is None:
            return self._names.fresh(variable) if variable in self._written else variable
        self._sharing.check(value)
        return value

    def _is_defined(self, values: Values, variable: str) -> bool:
        return variable in values and self._value(values, variable) not in self._undefined

    def _values_or_fillers(
        self, values: Values, variables: Sequence[str], models: Sequence[str], nodes: Nodes
    ) -> tuple[list[str], list[int]]:
        """Each variable's value or else a filler like its model, and the places of the fillers."""
        names, fillers = [], []
        for place, (variable, model) in enumerate(zip(variables, models, strict=True)):
            is_defined = self._is_defined(values, variable)
            names.append(values[variable] if is_defined else self._filler(model, nodes))
            fillers += [] if is_defined else [place]
        return names, fillers

    def _filler(self, like: str, nodes: Nodes, name: str = "") -> str:
        """Add a value of a variable's declared type, to stand for one that is not defined."""
        name = name or self._names.fresh(like)
        declared = self._variables.get(like, Variable(DType.f32, ()))
        call = Call({"shape": [max(size, 0) for size in declared.shape]}, [declared], [0])
        if declared.is_array:
            nodes.append(SourceNode(Origin(name, "create_array"), [], [name], Call({}, [declared])))
        else:
            nodes.append(SourceNode(Origin(name, "empty"), [], [name], call))
        return name


def _reads(operation: Operation) -> Iterator[str]:
    yield from variables_in(operation.inputs)
    for block in operation.blocks:
        yield from block.results
        for inner in block.operations:
            yield from _reads(inner)


def _origin(operation: Operation, outputs: Iterable[str]) -> Origin:
    """Ops have no names, so each goes by its first output."""
    return Origin(next(filter(None, outputs), operation.type), operation.type)


def _control_node(
    operation: Operation, inputs: list[str], outputs: list[str], bodies: Sequence[Body]
) -> SourceNode[Call]:
    captured: dict[str, None] = {}
    for body in bodies:
        own = {*body.inputs, *(name for node in body.nodes for name in node.outputs)}
        read = [name for node in body.nodes for name in (*node.inputs, *node.implicit)]
        captured |= {name: None for name in (*read, *body.outputs) if name not in own}
    return SourceNode(
        _origin(operation, outputs), inputs, outputs, Call(bodies=bodies), [*captured]
    )
