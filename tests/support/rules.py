"""Seeing that a rule fires, or does not, and that the results stay as they were."""

import tempfile
from functools import partial
from pathlib import Path

import graphwright
from graphwright.graph import DType, Fact, Model
from graphwright.ops.builder import Builder
from graphwright.pipeline import stages
from tests.support.facts import assert_facts_hold
from tests.support.models import floats
from tests.support.runtimes import assert_same, openvino_runner

SIZES = [{"n": 2, "m": 5, "k": 5}, {"n": 1, "m": 3, "k": 1}]


def built(build, *shapes):
    """A model of `build(b, *inputs)`, with f32 inputs. A string in a shape is a symbol."""
    b = Builder()
    named = b.graph.symbols.named
    inputs = [
        b.input(
            f"x{index}", Fact(DType.f32, [named(d) if isinstance(d, str) else d for d in shape])
        )
        for index, shape in enumerate(shapes)
    ]
    outputs = build(b, *inputs)
    for index, tensor in enumerate(outputs if isinstance(outputs, list | tuple) else [outputs]):
        b.output(f"y{index}", tensor)
    b.graph.prune()
    return Model(b.graph)


def optimised(build, *shapes, target="ir", sizes=SIZES, runtime_tolerance=1e-4):
    """The optimised model and the rules that fired, once its results are seen to be the same."""
    source = built(build, *shapes)
    model = source.copy()
    trace = stages.optimise(model, _target(target))
    with tempfile.TemporaryDirectory() as folder:
        graphwright.save(model, xml := Path(folder, "model.xml"))
        runners = [
            (partial(assert_facts_hold, model), 1e-4),
            (openvino_runner(xml), runtime_tolerance),
        ]
        for chosen in sizes:
            feeds = {
                f"x{index}": 2 * floats(*(chosen.get(d, d) for d in shape), seed=index)
                for index, shape in enumerate(shapes)
            }
            for run, tolerance in runners:
                assert_same(run(feeds), graphwright.evaluate(source, feeds), tolerance)
    return model, trace


def assert_becomes(ops, build, *shapes, by=None, **options):
    """`ops` is a string of the op kinds that are left, in any order."""
    model, trace = optimised(build, *shapes, **options)
    assert sorted(model.op_counts().elements()) == sorted(ops.split()), str(model)
    assert by is None or by in trace, trace


def assert_spared(rule, build, *shapes, **options):
    model, trace = optimised(build, *shapes, **options)
    assert rule not in trace, str(model)
    stages.optimise(model, _target("ir"), skip=[rule])  # which refuses a name that no rule has


def _target(name):
    from graphwright.formats.ir.writer import IrTarget
    from graphwright.formats.onnx.writer import OnnxTarget

    return IrTarget() if name == "ir" else OnnxTarget(opset=name)
