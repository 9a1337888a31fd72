"""Holding inferred facts against evaluated values."""

import numpy as np

from graphwright import dims
from graphwright.graph import DType, Fact, Model, Ratio
from graphwright.graph.execution import Program
from graphwright.ops.builder import Builder


def assert_facts_hold(model, feeds):
    """Evaluate, check each top-level tensor's type, shape and values, and return the outputs."""
    graph = model.graph
    seen = {}  # by name, since a narrowed symbol stands for the same number

    def check_number(formula, number, tensor):
        if isinstance(formula, dims.Expr) and (symbol := formula.symbol):
            assert symbol.low <= number <= symbol.high, f"{symbol} is {number} in {tensor}"
            if symbol.at_most is not None and (limit := value_of(symbol.at_most)) is not None:
                assert number <= limit, f"{symbol} is {number} in {tensor}"
            seen.setdefault(symbol.name, number)
        assert value_of(formula) in (None, number), f"{formula} is {number} in {tensor}"

    def value_of(formula):
        symbols = dims.symbols_of(formula)
        if any(symbol.name not in seen for symbol in symbols):
            return None
        return dims.substitute(formula, {symbol: seen[symbol.name] for symbol in symbols})

    def check(tensor, value, fact=None):
        fact = fact or tensor.fact
        if isinstance(value, list):
            check_number(fact.dims[0], len(value), tensor)
            return
        assert fact.dtype in (DType.of(value.dtype), DType.dynamic), f"{tensor} is {value.dtype}"
        if fact.shape is not None:
            assert len(fact.shape) == value.ndim, f"{tensor} has the shape {value.shape}"
            for dim, size in zip(fact.shape, value.shape, strict=True):
                check_number(dim, size, tensor)
        for element, number in zip(fact.values or (), value.flat, strict=False):
            if not isinstance(element, float | Ratio):
                check_number(element, int(number), tensor)

    inputs = [feeds[parameter.name] for parameter in graph.parameters]
    for tensor, value in zip(graph.inputs, inputs, strict=True):
        check(tensor, value, tensor.op.declared)
    for tensor, value in zip(graph.inputs, inputs, strict=True):
        check(tensor, value)
    return dict(zip(graph.output_names, Program(graph).run(inputs, check), strict=True))


def check_inference(build, *arrays, dynamic=None):
    """`build(b, *tensors)` infers what it evaluates, with static, symbolic and unknown shapes.

    `dynamic` lists the inputs whose shapes may be hidden; by default, all.
    """
    hidden = range(len(arrays)) if dynamic is None else dynamic
    for form in ("static", "symbolic", "unknown rank"):
        b = Builder()
        inputs = []
        for index, array in enumerate(map(np.asarray, arrays)):
            shape = array.shape
            if index in hidden and form != "static":
                shape = (
                    [b.graph.symbols.unnamed("d") for _ in shape] if form == "symbolic" else None
                )
            inputs.append(b.input(f"x{index}", Fact(DType.of(array.dtype), shape)))
        outputs = build(b, *inputs)
        for index, tensor in enumerate(outputs if isinstance(outputs, list | tuple) else [outputs]):
            b.output(f"y{index}", tensor)
        feeds = {f"x{index}": np.asarray(array) for index, array in enumerate(arrays)}
        results = assert_facts_hold(Model(b.graph), feeds)
    return list(results.values())
