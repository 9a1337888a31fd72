"""Small IR models, built by OpenVINO, and every route from them held against it."""

import tempfile
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset1 as opset1

import graphwright
from graphwright.ops.opaque import Opaque
from tests.support.facts import assert_facts_hold
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime


def save_ir(path, build, *arrays, dynamic=(), fp16=False):
    """`build(*parameters)` returns nodes or outputs of `openvino.opsetN`, or a whole `ov.Model`.

    The inputs are x0, x1, ..., like the arrays; those whose index is in `dynamic` have unknown
    sizes. The outputs are y0, y1, ...
    """
    inputs = []
    for index, array in enumerate(map(np.asarray, arrays)):
        shape = [-1] * array.ndim if index in dynamic else array.shape
        inputs.append(opset1.parameter(ov.PartialShape(shape), array.dtype, name=f"x{index}"))
        inputs[-1].output(0).set_names({f"x{index}"})
    model = build(*inputs)
    if not isinstance(model, ov.Model):
        built = model if isinstance(model, list | tuple) else [model]
        ports = [p for x in built for p in (x.outputs() if isinstance(x, ov.Node) else [x])]
        model = ov.Model(ports, inputs)
    for index, port in enumerate(model.outputs):
        port.get_tensor().set_names({f"y{index}"})
    ov.save_model(model, path, compress_to_fp16=fp16)
    return path


def check_ir(build, *arrays, dynamic=None, tolerance=1e-4, skip=()):
    """Read what `save_ir` saves, with static and then with unknown sizes, and check every route.

    `dynamic` lists the inputs whose sizes may be hidden; by default, all. Say in a comment why a
    route ("evaluator", "ir" or "onnx") is skipped. Returns the layer counts of the last IR.
    """
    hidden = range(len(arrays)) if dynamic is None else dynamic
    feeds = {f"x{index}": np.asarray(array) for index, array in enumerate(arrays)}
    with tempfile.TemporaryDirectory() as folder:
        for form in [(), hidden] if hidden else [()]:
            source = save_ir(Path(folder) / f"source{len(form)}.xml", build, *arrays, dynamic=form)
            counts = check_ir_file(source, feeds, tolerance=tolerance, skip=skip)
    return counts


def check_ir_file(source, *feeds, tolerance=1e-4, skip=()):
    """Every layer is understood, and every route gives what OpenVINO gives on the source."""
    loaded = graphwright.load(source)
    carried = [f"{n}: {n.op.reason}" for n in loaded.graph.walk() if isinstance(n.op, Opaque)]
    assert not carried, carried
    xml, onnx = (source.with_name(f"{source.stem}-again{end}") for end in (".xml", ".onnx"))
    runners = {}
    if "evaluator" not in skip:
        runners["as loaded"] = lambda inputs: assert_facts_hold(loaded, inputs)
    if "ir" not in skip:
        graphwright.convert(source, xml)
        runners["as IR again"] = openvino_runner(xml)
    if "onnx" not in skip:
        graphwright.convert(source, onnx)
        runners["as ONNX"] = lambda inputs: run_onnxruntime(onnx, inputs)
    judge = openvino_runner(source)
    for inputs in feeds:
        results = judge(inputs)
        wanted = {name: results[name] for name in loaded.graph.output_names}
        for route, run in runners.items():
            assert_same(run(inputs), wanted, tolerance, f"{route}, from {source.name}")
    return layer_counts(xml) if xml.exists() else None
