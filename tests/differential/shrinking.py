"""Shrinking a failing case to a small one that fails in the same way."""

from dataclasses import replace
from itertools import count

from graphwright.errors import GraphwrightError
from graphwright.graph import ABSENT, Constant, Fact, Graph, Model, Parameter
from graphwright.graph.execution import Program
from graphwright.ops.builder import Builder
from tests.differential.cases import NEXT_STATE
from tests.differential.limits import Undefined

_TRIALS = 80
_CUTS = count()


def shrink(case, fails):
    """`fails(case)` says whether a case still shows the fault."""
    budget = _TRIALS
    for simpler in (_fewer_options, _fewer_calls, _earlier_output, _fewer_nodes, _earlier_output):
        candidates = simpler(case)
        while budget and (make := next(candidates, None)):
            budget -= 1
            try:
                if fails(candidate := make()):
                    case, candidates = candidate, simpler(candidate)
            except (GraphwrightError, Undefined):
                continue
    return case


def _fewer_options(case):
    for option in case.options:
        yield lambda option=option: case.without(option)


def _fewer_calls(case):
    if len(case.calls) > 1 and "state" not in case.options:
        first = case.calls[:1] if "reshapeable" in case.options else []
        for rows in case.calls[len(first) :] if len(case.calls) > len(first) + 1 else ():
            yield lambda rows=rows: replace(case, calls=[*first, rows])


def _earlier_output(case):
    """One output, and then a few of the tensors before it."""
    graph = case.model.graph
    pairs = zip(graph.output_names, graph.outputs, strict=True)
    outputs = [x for name, x in pairs if name != NEXT_STATE or "state" not in case.options]
    if len(outputs) == 1:
        earlier = [node.output for node in _computed(graph, outputs)[:-1]]
        earlier = [x for x in earlier if x.fact.values is None]
        outputs = dict.fromkeys(earlier[:: len(earlier) // 4 + 1] + earlier[-2:])
    for tensor in outputs:
        yield lambda tensor=tensor: _rebuilt(case, {"y": tensor})


def _fewer_nodes(case):
    """A tensor becomes an input, or gives way to one of its operands."""
    graph = case.model.graph
    outputs = dict(zip(graph.output_names, graph.outputs, strict=True))
    for node in reversed(_computed(graph, graph.outputs)):
        y = node.output
        if y.fact.values is not None:
            continue
        if y not in graph.outputs and case.options.keys() <= {"fp16", "reshapeable"}:
            yield lambda y=y: _rebuilt(case, outputs, fed=y)
        for x in [x for x in node.inputs if (x.dtype, x.shape) == (y.dtype, y.shape)][:1]:
            yield lambda x=x, y=y: _rebuilt(case, outputs, {y: x})


def _computed(graph, tensors):
    nodes = graph.ordered(x.producer for x in tensors)
    return [node for node in nodes if not isinstance(node.op, Parameter | Constant)]


def _rebuilt(case, outputs, bypassed=(), fed=None):
    """The case with these outputs, and with the values of `fed` as a new input."""
    graph = case.model.graph
    b = Builder(Graph(graph.symbols))
    if "state" in case.options:
        outputs = outputs | {NEXT_STATE: graph.outputs[graph.output_names.index(NEXT_STATE)]}
    twins, calls = {ABSENT: ABSENT}, case.calls

    def twin(x):
        if x in bypassed:
            return twin(bypassed[x])
        if x not in twins and isinstance(x.op, Parameter):
            twins[x] = b.input(x.op.name, x.op.declared)
        elif x not in twins:
            op = x.op.with_bodies([body.copy() for body in x.op.bodies])
            made = b.node(op, *map(twin, x.operands)).outputs
            twins.update(zip(x.producer.outputs, made, strict=True))
        return twins[x]

    if not case.options.keys() <= {"fp16", "reshapeable"}:  # the options name inputs
        list(map(twin, graph.inputs))
    if fed is not None:
        name, program = f"cut{next(_CUTS)}", Program(graph, [fed])
        shape = [
            dim if isinstance(dim, int) else graph.symbols.named(f"{name}_{axis}")
            for axis, dim in enumerate(fed.dims)
        ]
        twins[fed] = b.input(name, Fact(fed.dtype, shape))
        calls = [
            [row | {name: program.run([row[p.name] for p in graph.parameters])[0]}]
            for (row,) in calls
        ]
    for name, tensor in outputs.items():
        b.output(name, twin(tensor))
    names = [parameter.name for parameter in b.graph.parameters]
    calls = [[{name: row[name] for name in names} for row in rows] for rows in calls]
    return replace(case, model=Model(b.graph), calls=calls)
