"""The archive, its weights, and the names and dims of a program's interface."""

import json
import subprocess
import sys
import zipfile
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import graphwright
from graphwright import extension
from graphwright.dims import SymbolTable
from graphwright.errors import GraphwrightError, InvalidModel, Unsupported
from graphwright.formats.extensions import REGISTERED
from graphwright.formats.pytorch.formulas import parse_formula
from graphwright.graph.weights import ArrayWeight
from tests.formats.pytorch.support import Function, check_torch, randn, recorded, saved
from tests.support.invoking import invoke
from tests.support.runtimes import assert_same, openvino_runner

X = randn(2, 3, 8, 8)
PROGRAM = "models/model.json"


@pytest.fixture(scope="module")
def net():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Flatten()
    body = nn.Sequential(*layers, nn.Linear(144, 5))
    return Function(lambda image: body(image), body).eval()


@pytest.fixture(scope="module")
def path(net, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("net"), net, (X,))


def repacked(path, folder, change=None, compression=zipfile.ZIP_STORED):
    """The archive, after `change` has edited the dict of its members."""
    with zipfile.ZipFile(path) as archive:
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    if change:
        change(members)
    with zipfile.ZipFile(folder / "changed.pt2", "w", compression) as archive:
        for name, content in sorted(members.items()):
            archive.writestr(f"folder/{name}", content)
    return folder / "changed.pt2"


def replacing(member, old, new):
    def change(members):
        assert old in members[member]
        members[member] = members[member].replace(old, new)

    return change


def exported(folder, model, *args, **options):
    model = model if isinstance(model, nn.Module) else Function(model)
    torch.export.save(torch.export.export(model, args, **options), folder / "model.pt2")
    return folder / "model.pt2"


class Stored(nn.Module):
    def __init__(self):
        super().__init__()
        pool = randn(40, 50)
        self.plain = self.tied = nn.Parameter(pool[10:30])
        self.turned = nn.Parameter(randn(5, 20, 10).permute(1, 2, 0))
        self.gaps, self.repeats = randn(200)[3::4][:50], randn(50, seed=1).expand(20, 50)
        self.register_buffer("brain", randn(20, 50).bfloat16())
        self.register_buffer("none", torch.zeros(0, 50))
        self.register_buffer("flag", torch.tensor(True))

    def forward(self, x):
        y = x * self.plain + self.tied + self.turned.flatten(1) + self.gaps + self.repeats
        return torch.cat([y + self.brain, self.none]) * self.flag


def test_weights_keep_their_strides_offsets_and_types_and_stay_in_the_file(tmp_path):
    check_torch(Stored(), (randn(20, 50),))
    weights = [node.output.weight for node in loaded(saved(tmp_path, Stored(), (randn(20, 50),)))]
    large = [weight for weight in weights if weight and weight.size >= 50]
    assert len(large) == 5
    assert not any(isinstance(weight, ArrayWeight) for weight in large)


def loaded(path):
    return [node for node in graphwright.load(path).graph.nodes if node.outputs]


@pytest.mark.parametrize("form", ["bytes", "compressed"])
def test_an_archive_in_memory_or_packed_again(net, path, tmp_path, form):
    packed = repacked(path, tmp_path, None, zipfile.ZIP_DEFLATED)
    source, (feeds, wanted) = path.read_bytes() if form == "bytes" else packed, recorded(net, (X,))
    assert_same(graphwright.evaluate(graphwright.load(source), feeds), wanted)


def test_it_converts_where_torch_cannot_be_imported(net, path, tmp_path):
    program = """import sys
sys.modules.update(torch=None, sympy=None, onnx=None)
import graphwright
graphwright.convert(sys.argv[1], sys.argv[2])"""
    subprocess.run([sys.executable, "-c", program, path, tmp_path / "out.xml"], check=True)
    feeds, wanted = recorded(net, (X,))
    assert_same(openvino_runner(tmp_path / "out.xml")(feeds), wanted)


LIST = "data/weights/model_weights_config.json"
BROKEN = {
    "is pickled": replacing(LIST, b'"use_pickle": false', b'"use_pickle": true'),
    "as torch 2.8 saved them": lambda members: members.update({"data/weights/model.pt": b""}),
    "holds no exported program": lambda members: members.pop(PROGRAM),
    "meta device": lambda members: members.update({"data/weights/weight_0": b""}),
    "past the end of its storage": lambda members: members.update({"data/weights/weight_0": b"1"}),
    "has no 'data/weights/weight_0'": lambda members: members.pop("data/weights/weight_0"),
    "has no weight": replacing(LIST, b"0.weight", b"0.w"),
    "big-endian": lambda members: members.update(byteorder=b"big"),
    "schema has version 9": replacing(PROGRAM, b'"major": 8', b'"major": 9'),
    "corrupt: 'nodes' is missing": replacing(PROGRAM, b'"nodes"', b'"knots"'),
    "the argument 'lean' is not supported": replacing(PROGRAM, b'"bias"', b'"lean"'),
    "the file records the shape": replacing(PROGRAM, b'{"as_int": 6}', b'{"as_int": 7}'),
}


@pytest.mark.parametrize("message", BROKEN)
def test_what_cannot_be_read_is_named(path, tmp_path, message):
    with pytest.raises(GraphwrightError, match=message):
        graphwright.convert(repacked(path, tmp_path, BROKEN[message]), tmp_path / "out.xml")


def test_a_member_that_inflates_too_far_is_refused(path, tmp_path):
    def pad(members):
        members[PROGRAM] += b" " * (1 << 27)

    with pytest.raises(Unsupported, match="would inflate"):
        graphwright.load(repacked(path, tmp_path, pad, zipfile.ZIP_DEFLATED))


def test_a_checkpoint_is_told_from_a_program(net, tmp_path):
    torch.save(net.state_dict(), tmp_path / "net.pt")
    with pytest.raises(Unsupported, match=r"pickled PyTorch file.*\n.*torch\.export\.save"):
        graphwright.load(tmp_path / "net.pt")


Pair = namedtuple("Pair", ["low", "high"])
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")


@dataclass
class Scores:
    logits: torch.Tensor
    unused: None = None


torch.export.register_dataclass(Scores, serialized_type_name="tests.Scores")


@pytest.mark.parametrize(
    ("results", "names"),
    [
        (lambda x: -x, ["output_0"]),
        (lambda x: (-x, None, [x, 3]), ["output_0", "output_2", "output_3"]),
        (lambda x: {"neg": x + 1, "past": [(-x, -x)]}, ["neg", "past.0.0", "past.0.1"]),
        (lambda x: Pair(x - 1, x + 1), ["low", "high"]),
        (lambda x: Scores(-x), ["logits"]),
        (lambda x: {"x": x}, ["x"]),
        (lambda x: {"x": -x}, ["x_1"]),
    ],
)
def test_the_names_of_outputs(tmp_path, results, names):
    model = graphwright.load(exported(tmp_path, results, X))
    outputs = graphwright.evaluate(model, {"x": X.numpy()})
    leaves = [y for y in torch.utils._pytree.tree_leaves(results(X)) if y is not None]
    assert_same(outputs, dict(zip(names, map(np.asarray, leaves), strict=True)))
    assert list(outputs) == names


def test_the_names_of_inputs(tmp_path):
    def forward(tokenIds, past, count, flag, *, mask):
        return tokenIds + past["Key"] + past["rest"][0] * count * flag + mask

    x = [randn(2, seed=seed) for seed in range(4)]
    args = x[0], {"Key": x[1], "rest": [x[2]]}, 5, True
    shapes = None, {"Key": None, "rest": [None]}, Dim.DYNAMIC, None, None
    path = exported(tmp_path, forward, *args, kwargs={"mask": x[3]}, dynamic_shapes=shapes)
    names = "tokenIds", "past.Key", "past.rest.0", "count", "mask"
    feeds = dict(zip(names, map(np.asarray, [*x[:3], 7, x[3]]), strict=True))
    model = graphwright.load(path)
    assert tuple(parameter.name for parameter in model.graph.parameters) == names
    wanted = x[0] + x[1] + 7 * x[2] + x[3]
    assert_same(graphwright.evaluate(model, feeds), {"output_0": wanted.numpy()})


def test_dims_keep_their_bounds_but_for_the_least_size_of_2(tmp_path):
    n, side = Dim("n", max=9), Dim("side", min=3, max=8)
    shapes = {0: n, 1: 4 * side}, {0: n, 1: Dim.DYNAMIC}
    args = randn(2, 16), randn(2, 5)
    path = exported(tmp_path, lambda x, y: torch.cat([x, y], 1), *args, dynamic_shapes=shapes)
    done = graphwright.convert(path, tmp_path / "out.xml")
    x, y = (fact.dims for fact in done.inputs.values())
    bounds = [(dim.symbol.low, dim.symbol.high) for dim in (*x, y[1])]
    assert (x[0], bounds, done.notes) == (y[0], [(0, 9), (12, 32), (0, np.inf)], ())


def test_formulas_are_parsed_and_never_run():
    symbols, n = SymbolTable(), "Symbol('s0', positive=True, integer=True)"
    half = f"FloorDiv(Add(Mul(Integer(4), Pow({n}, Integer(2))), Integer(-2)), Integer(2))"
    assert parse_formula(half, lambda name: 3) == 17
    assert parse_formula(f"TruncToInt(Mul(Float('0.5', precision=53), {n}))", symbols.named) is None
    for _ in range(30):
        n = f"Pow(Add({n}, Integer(1)), Integer(8))"
    assert parse_formula(n, symbols.named) is None
    with pytest.raises(InvalidModel, match="not a formula"):
        parse_formula("__import__('os').getcwd()", symbols.named)


def test_nodes_are_named_after_their_modules(path):
    origins = [node.origin.name for node in loaded(path) if node.origin and node.inputs]
    assert "parts/0/0/conv2d" in origins


@pytest.mark.parametrize(
    "options",
    [
        ("--batch", "n"),
        ("--fp16",),
        ("--reshapeable",),
        ("--mean", "[1,2,3]", "--reverse-channels"),
    ],
)
def test_options(path, tmp_path, options):
    assert invoke("convert", path, "-o", tmp_path / "out.xml", "--verify", *options)[0] == 0


def test_inspect_lists_every_tensor(path):
    tensors = json.loads(invoke("inspect", path, "--json")[1])["tensors"]
    shapes = {name: tensor["shape"] for tensor in tensors for name in tensor["names"]}
    assert (shapes["relu_"], shapes["parts.0.4.weight"]) == ([2, 4, 6, 6], [5, 144])


@torch.library.custom_op("graphwright_tests::shift", mutates_args=[])
def shift(x: torch.Tensor, amounts: list[float], mode: str) -> torch.Tensor:
    return x + sum(amounts)


shift.register_fake(lambda x, amounts, mode: torch.empty_like(x))


def test_an_extension_gets_tensors_by_position_and_the_rest_as_attributes(tmp_path, monkeypatch):
    monkeypatch.setitem(REGISTERED.readers, "PyTorch", {})

    @extension.reads("pytorch", "shift", domain="graphwright_tests")
    def read(b, node, x):
        return b.add(x, node.choice("mode", "", {"up": 1}) * sum(node.floats("amounts")))

    check_torch(lambda x: shift(x, [1.0, 0.5], "up"), (X,))
