"""What every format must do. The example of docs/adding-a-format.md is tested like the others."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import graphwright
from examples import tinynet
from graphwright import extension
from graphwright.errors import GraphwrightError, InternalError, Unsupported, UsageError
from graphwright.formats import FORMATS, format_options
from graphwright.formats.extensions import REGISTERED
from graphwright.ops.elementwise import Abs
from tests.support.invoking import invoke
from tests.support.models import floats
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

ROOT = Path(__file__).parents[2]
GRAPH_FORMATS = [format_ for format_ in FORMATS if format_.operators]  # a checkpoint has no graph
WEIGHTS, X = floats(4, 300), floats(2, 4)
PRODUCT = X @ WEIGHTS
ACTIVE = np.maximum(PRODUCT, 0)


class Case:
    def __init__(self, format_, folder):
        self.format, self.folder = format_, folder
        is_example = format_ is tinynet.FORMAT
        name = f"tests.formats.samples.{format_.name.lower()}"
        self._sample = import_module("examples.tinynet.sample" if is_example else name)
        self.tensor = self._sample.TENSOR.format

    def write(self, last_op=None):
        (self.folder / "source").mkdir(exist_ok=True)
        return self._sample.write(self.folder / "source", WEIGHTS, last_op)

    def named(self, **values):
        return {self.tensor(name): value for name, value in values.items()}

    def assert_converts(self, source, feeds, wanted, **options):
        xml, file = self.folder / "out.xml", self.folder / "out.onnx"
        for path in xml, file:
            done = graphwright.convert(source, path, **options)
            assert (list(done.inputs), list(done.outputs)) == (list(feeds), list(wanted))
        assert_same(openvino_runner(xml)(feeds), wanted)
        assert_same(run_onnxruntime(str(file), feeds), wanted)
        assert_same(graphwright.evaluate(graphwright.load(source, **options), feeds), wanted)


@pytest.fixture(params=[*GRAPH_FORMATS, tinynet.FORMAT], ids=lambda format_: format_.name)
def case(request, tmp_path, monkeypatch):
    monkeypatch.setitem(REGISTERED.readers, request.param.name, {})
    FORMATS.append(tinynet.FORMAT)
    yield Case(request.param, tmp_path)
    FORMATS.remove(tinynet.FORMAT)


def test_it_converts_to_both_targets(case):
    case.assert_converts(case.write(), case.named(x=X), case.named(y=2 * ACTIVE))


def test_it_is_detected_from_its_content_and_in_its_folder(case):
    path = case.write()
    path = path.rename(path.with_suffix(".download"))
    assert graphwright.load(path).format == case.format.name
    assert graphwright.load(path.parent).format == case.format.name


def test_its_first_dim_stays_dynamic(case):
    model = graphwright.load(case.write())
    x, y = (model.tensor(case.tensor(name)) for name in "xy")
    assert not isinstance(x.dims[0], int)
    assert y.dims == (x.dims[0], 300)


def test_it_is_cut_at_either_end(case):
    path, (product, active) = case.write(), map(case.tensor, ("product", "active"))
    case.assert_converts(path, case.named(x=X), {product: PRODUCT}, outputs=product)
    case.assert_converts(path, {product: PRODUCT}, {active: ACTIVE}, inputs=product, outputs=active)
    with pytest.raises(UsageError, match="closest names: 'active"):
        graphwright.load(path, outputs="actve")


def test_an_unknown_op_is_named_and_can_be_cut_away(case):
    path = case.write("Oddity")
    other = case.folder / ("out.onnx" if case.format.name == "IR" else "out.xml")
    with pytest.raises(Unsupported, match="Oddity at 'y': the op is unknown"):
        graphwright.convert(path, other)
    case.assert_converts(
        path, case.named(x=X), case.named(active=ACTIVE), outputs=case.tensor("active")
    )


def test_an_extension_adds_an_op(case):
    extension.reads(case.format.name, "Oddity")(lambda b, node, x, y: b.mul(x, y))
    case.assert_converts(case.write("Oddity"), case.named(x=X), case.named(y=ACTIVE**2))


def test_a_refused_op_leaves_no_other_nodes(case):
    @extension.reads(case.format.name, "Oddity")
    def refuse(b, node, x, y):
        b.add(b(Abs(), x), 1)
        raise Unsupported("it is too odd")

    counts = graphwright.load(case.write("Oddity")).op_counts()
    assert sorted(kind.rpartition(".")[2] for kind in counts) == ["MatMul", "Oddity", "Relu"]


def test_unused_nodes_of_a_reader_are_not_in_the_model(case):
    @extension.reads(case.format.name, "Oddity")
    def wasteful(b, node, x, y):
        b.add(b(Abs(), x), 1)
        return b.mul(x, y)

    path = case.write("Oddity")
    assert sorted(graphwright.load(path).op_counts()) == ["MatMul", "Multiply", "Relu"]
    assert "Abs" not in invoke("inspect", path, "--graph")[1]


def test_a_bug_in_a_reader_is_not_blamed_on_the_model(case):
    extension.reads(case.format.name, "Oddity")(lambda b, node, x, y: x.no_such_attribute)
    with pytest.raises(InternalError, match=r"node 'y' \((aten\.)?Oddity\): internal error"):
        graphwright.load(case.write("Oddity"))


def test_a_truncated_file_is_refused(case):
    for path in sorted(case.write().parent.iterdir()):
        source, whole = case.write(), path.read_bytes()
        for length in np.linspace(0, len(whole) * 0.9, 40).astype(int):
            path.write_bytes(whole[:length])
            with pytest.raises(GraphwrightError) as raised:
                graphwright.load(source, outputs=case.tensor("y"))
            assert not isinstance(raised.value, InternalError)


def test_the_options_of_other_formats_are_refused(case):
    path, own = case.write(), {option.name for option in case.format.options}
    for name in format_options().keys() - own:
        flag = format_options()[name].flag
        with pytest.raises(UsageError, match=f"{flag} is for .*, not {case.format.name}"):
            graphwright.load(path, **{name: "x"})


def test_every_file_of_the_source_is_protected(case):
    path = case.write()
    model = graphwright.load(path, inputs=case.tensor("active"))
    for file in path.parent.iterdir():
        with pytest.raises(UsageError, match="which the output would replace"):
            model.files.check_spared([file])


def test_verify_runs_it_in_its_own_runtime_or_the_evaluator(case):
    path, out = case.write(), case.folder / "out.xml"
    graphwright.convert(path, out)
    status, said = invoke("verify", path.parent, out)
    runtime = case.format.runtime and case.format.runtime.load().package
    assert status == 0
    if runtime == "torch":  # it would unpickle the file
        runtime = None
    assert (runtime or "evaluator") in said.splitlines()[0].lower()


def test_a_format_gets_its_flags_from_the_list(tmp_path):
    path = Case(tinynet.FORMAT, tmp_path).write()
    program = """from examples import tinynet
from graphwright.formats import FORMATS
FORMATS.append(tinynet.FORMAT)
from graphwright.cli.main import main
main()"""
    line = [sys.executable, "-c", program, "inspect", path, "--head", "features", "--json"]
    printed = subprocess.check_output(line, env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert [port["name"] for port in json.loads(printed)["outputs"]] == ["active"]


@pytest.mark.parametrize("name", ["__init__.py", "reader.py", "sample.py"])
def test_the_guide_shows_the_example(name):
    guide = (ROOT / "docs/adding-a-format.md").read_text()
    assert (ROOT / "examples/tinynet" / name).read_text() in guide
