"""What every workaround for OpenVINO must do."""

import tempfile
from pathlib import Path

import graphwright
from graphwright.formats.ir.writer import IrTarget
from graphwright.graph import Model
from graphwright.pipeline import stages
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime


def check_workaround(name, source, *feeds, **options):
    """It fires, can be skipped, and gives the right results, also after IR to IR has settled.

    onnxruntime judges an ONNX `source`, and the evaluator judges a `Model`.
    """
    reference = graphwright.evaluate if isinstance(source, Model) else run_onnxruntime
    with tempfile.TemporaryDirectory() as folder:
        plain, first, second, third = (Path(folder) / f"{step}.xml" for step in range(4))
        assert name in converted(source, first, **options)
        assert name not in converted(source, plain, skip=[name], **options)
        assert plain.read_text() != first.read_text()
        converted(first, second)
        converted(second, third)
        assert layer_counts(third) == layer_counts(second)
        assert layer_counts(second).total() <= layer_counts(first).total()
        for path in (first, third):
            run = openvino_runner(path)
            for inputs in feeds:
                assert_same(run(inputs), reference(source, inputs), where=f"in {path.name}")


def converted(source, path, skip=(), **options):
    """Write a file, an ONNX model or a `Model` as IR, and return the rules that fired."""
    if not isinstance(source, Model):
        return graphwright.convert(source, path, skip=skip, **options).rules_fired
    model, target = source.copy(), IrTarget()
    stages.make_legal(model, target)
    workarounds = stages.work_around(model, target, skip)
    stages.write(model, target, path, workarounds=workarounds)
    return workarounds.trace
