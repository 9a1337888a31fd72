"""A few bytes cannot claim much time or memory, and a malformed model gets our own error."""

import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import graphwright
from fuzz.tables import block_of, table_around
from graphwright import GraphwrightError
from graphwright.formats.tensorflow.bundle import Bundle, _part_key
from graphwright.formats.tensorflow.schema import SCHEMA
from tests.support.models import floats, ints, onnx_model

BILLION = 10**9


def calls(depth, fan, domain="local", declared="local"):
    """Each function calls the next one `fan` times."""
    model = onnx_model("(float[2] x) => (y) { y = F0(x) }")
    model.graph.node[0].domain = domain
    names = ["x", *(f"t{index}" for index in range(1, fan)), "y"]
    for level in range(depth):
        kind, place = (f"F{level + 1}", domain) if level + 1 < depth else ("Neg", "")
        nodes = [
            helper.make_node(kind, [names[i]], [names[i + 1]], domain=place) for i in range(fan)
        ]
        model.functions.append(helper.make_function(declared, f"F{level}", "x", "y", nodes, []))
    return model


def calls_itself_through_a_default():
    model = calls(1, 1)
    body = helper.make_graph(model.graph.node, "body", [], model.graph.output)
    model.functions[0].attribute_proto.append(helper.make_attribute("body", body))
    return model


def claims_a_weight():
    model = onnx_model("(float[1] x) => (y) { y = Add(x, w) }", w=floats(1))
    model.graph.initializer[0].dims[0] = BILLION
    return model


def sparse(shape, indices):
    model = onnx_model("(float[1] x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.arange(1, len(indices) + 1, dtype="f4"), "w")
    listed = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, listed, shape))
    return model


def nameless_output():
    model = onnx_model("(float[1] x) => (y) { y = Neg(x) }")
    model.graph.output[0].name = ""
    return model


def misspelled(message):
    return message.SerializeToString().replace(b"name", b"n\xffme")


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSED = [
    ("expand to over 2000000", calls(40, 2)),
    ("expand to over 2000000", calls(40, 2, "ai.onnx", "")),
    ("the limit is 64", calls(500, 1)),
    ("calls itself", calls_itself_through_a_default()),
    ("the limit is 32", onnx_model(f"(float{[1] * 33} x) => (y) {{ y = Neg(x) }}")),
    ("too long", onnx_model(f"(float[2] x, int64[{BILLION}] s) => (y) {{ y = Reshape(x, s) }}")),
    ("too long", onnx_model(f"(float[2] x, int64[{BILLION}] s) => (y) {{ y = Unsqueeze(x, s) }}")),
    ("takes 4000000000", claims_a_weight()),
    ("when dense", sparse([BILLION], [0])),
    ("not within", sparse([4], [-1])),
    ("nested too deeply", b"node {" + b"a {" * 10_000),
    ("128 deep", b'<net version="11">' + b"<a>" * 200 + b"</a>" * 200 + b"</net>"),
    ("document type", f'<!DOCTYPE net [<!ENTITY e0 "a">{LAUGHS}]><net name="&e9;"/>'.encode()),
    ("an output has no name", nameless_output()),
    ("corrupt", misspelled(onnx_model("(float[1] name) => (y) { y = Neg(name) }"))),
    ("corrupt", misspelled(SCHEMA["GraphDef"](node=[{"name": "name", "op": "Placeholder"}]))),
]


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 << 20


@pytest.mark.parametrize(("cause", "model"), REFUSED, ids=[cause for cause, _ in REFUSED])
def test_a_refusal_takes_little_memory(tmp_path, little_memory, cause, model):
    with pytest.raises(GraphwrightError) as caught:
        graphwright.convert(model, tmp_path / "out.xml")
    assert cause in caught.value.cause


def test_functions_may_nest_up_to_the_limit():
    (y,) = graphwright.evaluate(graphwright.load(calls(64, 1)), {"x": floats(2)}).values()
    np.testing.assert_array_equal(y, -floats(2))


def test_a_sparse_tensor_is_dense_only_a_run_at_a_time(little_memory):
    model = graphwright.load(sparse([1 << 14, 1 << 14], [[9000, 1], [0, 5]]))
    (weight,) = (t.weight for node in model.graph.nodes for t in node.outputs if t.weight)
    assert weight.elements(4, 7).tolist() == [0, 2, 0]
    assert weight.elements(9000 << 14, (9000 << 14) + 2).tolist() == [0, 1]


DOUBLINGS = " ".join(f"w{n + 1} = Concat<axis=0>(w{n}, w{n})" for n in range(30))


@pytest.mark.parametrize("nodes", ["w30 = Tile(w0, n)", "w30 = Expand(w0, n)", DOUBLINGS], ids=len)
def test_a_huge_constant_is_left_to_the_runtime(tmp_path, little_memory, nodes):
    text = f"(float[1] x) => (y) {{ {nodes} y = Add(x, w30) }}"
    graphwright.convert(onnx_model(text, w0=floats(1), n=ints(1 << 30)), tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx").stat().st_size < 5 << 20
    assert (
        onnx.load(tmp_path / "out.onnx").graph.output[0].type.tensor_type.shape.dim[0].dim_value
        == 1 << 30
    )


def entry(dtype, *shape, **fields):
    dims = [{"size": size} for size in shape]
    return SCHEMA["BundleEntryProto"](
        dtype=dtype, shape={"dim": dims}, **fields
    ).SerializeToString()


PART = ((0, 2), (0, -1))
IN_PARTS = {"slices": [{"extent": [{"start": 0, "length": 2}, {}]}]}


@pytest.mark.parametrize(
    ("cause", "whole"),
    [
        ("cannot have the shape", entry("DT_FLOAT", -1)),
        ("checksum is wrong", entry("DT_STRING", 1, size=-1)),
        ("outside its shape", entry("DT_FLOAT", 2, **IN_PARTS)),
        ("does not fit its place", entry("DT_FLOAT", 2, 1, **IN_PARTS)),
    ],
)
def test_a_checkpoint_whose_entries_disagree(tmp_path, cause, whole):
    entries = {b"": b"\x08\x01", _part_key("w", PART): entry("DT_FLOAT", 1, 2, size=8), b"w": whole}
    index = table_around(block_of([0, key, value] for key, value in entries.items()))
    (tmp_path / "saved.index").write_bytes(index)
    (tmp_path / "saved.data-00000-of-00001").write_bytes(bytes(8))
    with pytest.raises(GraphwrightError, match=cause):
        Bundle(tmp_path / "saved").weight("w")
