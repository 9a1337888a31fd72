"""Branches, loops and scans, against onnxruntime and OpenVINO."""

import numpy as np
import openvino as ov
import openvino.opset13 as opset
import pytest

import graphwright
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import DType, Fact, Model, propagation
from graphwright.ops.builder import Builder
from tests.support.facts import assert_facts_hold, check_inference
from tests.support.ir import check_ir
from tests.support.loops import branch, loop, model_of, runs
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx
from tests.support.runtimes import assert_same, openvino_runner

EITHER = True, False


@pytest.mark.parametrize(
    ("nodes", "more", "rows"),
    [
        ("b = Add(a, z)", "Identity(going)", 2),
        ("b = Identity(z)", "Identity(going)", "n"),
        ("b = Identity(block)", "Identity(going)", 2),
        ("b = Concat<axis=0>(a, z)", "Identity(going)", 2),
        ("f = Cast<to=1>(i) b = Add(a, f)", "Less(i, one)", "n"),
        ("b = Mul(a, half) top = ReduceMax<keepdims=0>(b)", "Less(half, top)", "n"),
    ],
    ids=["computes", "a capture", "a constant", "grows", "stops itself", "stops on data"],
)
def test_a_carried_value(nodes, more, rows):
    model = model_of("mat y", "y = " + loop("count, go, x", "mat a", "mat b", nodes, more), rows)
    check_onnx(model, *runs(go=EITHER, rows=rows))


@pytest.mark.parametrize("rows", [2, "n"])
@pytest.mark.parametrize(
    "nodes",
    [
        "c = Identity(b) d = Identity(a)",
        "c = Add(a, b) d = Identity(a)",
        "c = Add(a, b) d = Abs(c)",
    ],
)
def test_carried_values_that_feed_each_other(nodes, rows):
    text = loop('count, "", x, z', "mat a, mat b", "mat c, mat d", nodes)
    check_onnx(model_of("mat p, mat q", f"p, q = {text}", rows), *runs((3, 0, 2), rows=rows))


@pytest.mark.parametrize("limit", ["count", '""', "endless", "three"])
def test_scanned_outputs(limit):
    results = "mat b, float[2, 3] old, float[2, 3] fixed, int64 number"
    nodes = "b = Add(a, z) old = Identity(a) fixed = Identity(z) number = Mul(i, i)"
    text = loop(f"{limit}, go, x", "mat a", results, nodes, "Less(number, count)")
    outputs = "mat y, float[?, 2, 3] p, float[?, 2, 3] q, int64[?] r"
    check_onnx(model_of(outputs, f"y, p, q, r = {text}", 2), *runs((9, 0, 2), EITHER, 2))


@pytest.mark.parametrize("limit", ["Identity(count)", "Max(count, one)"])
def test_a_count_that_is_fed_beyond_32_bits(limit):
    text = loop("limit, go, x", "mat a", "mat b", "b = Add(a, z)", "Less(i, three)")
    model = model_of("mat y", f"limit = {limit} y = {text}")
    check_onnx(model, *runs((2**63 - 1, 2**32 + 1, 2**31, 2**31 - 1, 2, 0, -1)))


def test_a_carried_value_whose_rank_grows():
    text = loop('count, "", x', "float[] a", "float[] b", "b = Unsqueeze(a, front)")
    model = model_of("int64[?] shape", f"y = {text} shape = Shape(y)")
    check_onnx(model, *runs(), skip=["ir"])  # the CPU plugin needs every rank


def test_no_rows_have_the_sizes_that_are_inferred():
    def build(b, x, count):
        return b.loop(count, None, [], lambda body, _: (None, [], [body.concat([x, x], 0)]))

    (rows,) = check_inference(build, floats(2, 3), np.int64(0), dynamic=[])
    assert rows.shape == (0, 4, 3)
    b = Builder()
    x = b.input("x", Fact(DType.f32, [b.graph.symbols.named("n")]))
    b.output("y", build(b, x, b.input("count", Fact(DType.i64, ())))[0])
    feeds = {"x": floats(5), "count": np.array(0)}
    assert assert_facts_hold(Model(b.graph), feeds)["y"].shape == (0, 10)


@pytest.mark.parametrize(
    ("then", "otherwise", "rows"),
    [
        ("t = Add(x, z)", "e = Identity(z)", 2),
        ("t = Identity(x)", "e = Identity(block)", "n"),
        ("t = Concat<axis=0>(x, z)", "e = Neg(z)", 2),
    ],
)
def test_branches(then, otherwise, rows):
    model = model_of("mat y", f"y = {branch('go', then, otherwise)}", rows)
    check_onnx(model, *runs((0, 0), EITHER, rows))


def test_a_failure_in_one_branch_is_no_error():
    broken = "t = MatMul(x, block)"
    model = graphwright.load(model_of("mat y", f"y = {branch('go', broken, 'e = Neg(x)')}"))
    (feeds,) = runs([0], [False])
    np.testing.assert_array_equal(graphwright.evaluate(model, feeds)["y"], -feeds["x"])
    with pytest.raises(InvalidModel, match="MatMul"):
        graphwright.load(model_of("mat y", f"y = {branch('go', broken, 'e = MatMul(z, block)')}"))


def test_an_unknown_op_in_a_body(tmp_path):
    inner = branch(
        "go", "t = com.microsoft.MurmurHash3<positive=0>(x)", "e = Cast<to=6>(z)", "int32[?, ?]"
    )
    model = model_of("int32[?, ?] y", f"y = {inner}")
    check_onnx(model, *runs([0], EITHER), skip=["evaluator", "ir", "onnx-other-opset"])
    with pytest.raises(Unsupported, match="MurmurHash3"):
        graphwright.convert(model, tmp_path / "model.xml")


def nested(b, x, go, depth):
    """Loops and branches in turn. Each loop shows only on a second look that its value grows."""
    if not depth:
        return b.concat([x, b.constant(floats(1))], 0)
    if depth % 2:
        return b.branch(go, lambda body: [nested(body, x, go, depth - 1)], lambda _: [x])[0]

    def step(body, _, state):
        return body.less(body.size(state, 0), 0), [nested(body, state, go, depth - 1)], []

    return b.loop(2, go, [x], step)[0]


def test_nesting_does_not_multiply_the_work(monkeypatch):
    inferences, infer = [], propagation.infer

    def counted(*arguments):
        inferences.append(None)
        assert len(inferences) < 200_000
        return infer(*arguments)

    monkeypatch.setattr(propagation, "infer", counted)
    b = Builder()
    x, go = b.input("x", Fact(DType.f32, [2])), b.input("go", Fact(DType.boolean, ()))
    b.output("y", nested(b, x, go, 30))
    model = graphwright.optimize(Model(b.graph))
    assert graphwright.evaluate(model, {"x": floats(2), "go": np.array(True)})["y"].shape == (3,)


SCAN_BODY = """body = step (float[?] sum, float[?] a, float[?] b) => (float[?] total, float[?] row)
  { product = Mul(a, b) total = Add(sum, product) row = Identity(total) }"""


@pytest.mark.parametrize(
    "attributes",
    [
        "scan_input_axes=[0, 1]",
        """scan_input_axes=[0, -1], scan_input_directions=[1, 0],
        scan_output_axes=[-1], scan_output_directions=[1]""",
    ],
)
def test_scan(attributes):
    model = onnx_model(f"""(float[k] s, float[t, k] x, float[k, t] z)
        => (float[k] y, float[?, ?] rows) {{
        y, rows = Scan<num_scan_inputs=2, {attributes}, {SCAN_BODY}>(s, x, z)
    }}""")
    sizes = (4, 3), (1, 2)
    check_onnx(model, *({"s": floats(k), "x": floats(t, k), "z": floats(k, t)} for t, k in sizes))


@pytest.mark.parametrize("lengths", ['""', "lengths"])
def test_scan_of_opset_8(lengths):
    model = onnx_model(
        f"""(int64[2] lengths, float[2, 3] s, float[2, 4, 3] x, float[2, 4, 3] z)
        => (float[2, 3] y, float[2, 4, 3] rows) {{
            y, rows = Scan<num_scan_inputs=2, directions=[0, 1], {SCAN_BODY}>({lengths}, s, x, z)
        }}""",
        opset=8,
    )
    data = {"s": floats(2, 3), "x": floats(2, 4, 3), "z": floats(2, 4, 3, seed=1)}
    check_onnx(model, {"lengths": ints(4, 2), **data})


def like(port):
    return opset.parameter(port.get_output_partial_shape(0), port.get_element_type())


@pytest.mark.parametrize("part", [1, 2])
@pytest.mark.parametrize("backward", EITHER)
def test_reading_a_tensor_iterator(backward, part):
    def build(x, first, scale):
        item, state, factor = like(first), like(first), like(scale)
        total = opset.add(opset.multiply(state, factor), item)
        results = [opset.result(port) for port in (total, opset.abs(total))]
        iterator = ov.op.tensor_iterator()
        iterator.set_function(ov.Model(results, [item, state, factor]))
        walk = (-1, -part, part, 0, 1) if backward else (0, part, part, -1, 1)
        iterator.set_sliced_input(item, x.output(0), *walk)
        iterator.set_merged_input(state, first.output(0), results[0].output(0))
        iterator.set_invariant_input(factor, scale.output(0))
        lasts = [iterator.get_iter_value(result.output(0), -1) for result in results]
        return [*lasts, iterator.get_concatenated_slices(results[1].output(0), *walk)]

    check_ir(build, floats(2, 4, 3), floats(2, part, 3), floats(3), dynamic=[])


@pytest.mark.parametrize("count", [-1, 2])
def test_a_loop_and_an_if_as_openvino_converts_them(count):
    """In IR a negative count is no limit, so here the condition ends the loop."""
    inner = branch("go", "t = Add(a, z)", "e = Neg(a)")
    text = loop(
        "count, yes, x", "mat a", "mat b, mat r", f"b = {inner} r = Abs(b)", "Less(i, three)"
    )
    source = model_of("mat y, float[?, ?, ?] rows", f"y, rows = {text}").SerializeToString()

    def build(*_):
        model = ov.Core().read_model(source)
        for index, port in enumerate(model.inputs):
            port.get_tensor().set_names({f"x{index}"})
        return model

    check_ir(build, floats(2, 3), floats(2, 3, seed=1), np.int64(count), True, dynamic=[])


def test_a_branch_output_outlives_the_resizing_of_later_tensors():
    pads = "pads = Constant<value_ints=[1, 0, 0, 0]>()"
    chain = (
        "a = Concat<axis=0>(v, z) b = Pad(a, pads, half) c = Pad(b, pads) y = Concat<axis=0>(c, x)"
    )
    model = model_of("mat y", f"v = {branch('go', 't = Tanh(x)', 'e = Neg(z)')} {pads} {chain}")
    check_onnx(model, *runs((0, 0), EITHER))


def test_a_branch_in_a_loop_in_a_branch():
    nodes = f"early = Less(i, one) b = {branch('early', 't = Add(a, z)', 'e = Neg(a)')} r = Abs(b)"
    text = loop("count, yes, x", "mat a", "mat b, mat r", nodes, "Less(i, three)")
    then = f"v, rows = {text} sum = ReduceSum<keepdims=0>(rows, front) t = Add(v, sum)"
    outer = branch("go", then, "e = Identity(x)")
    check_onnx(model_of("mat y", f"y = {outer}"), *runs((9, 2), EITHER))


def test_no_rows_keep_their_sizes_in_ir(tmp_path):
    """Which onnxruntime does not do, so the evaluator is the judge."""
    text = loop("count, go", "", "mat r", "r = Neg(x)")
    model = graphwright.load(model_of("float[?, ?, ?] y", f"y = {text}"))
    graphwright.save(model, tmp_path / "model.xml")
    run = openvino_runner(tmp_path / "model.xml")
    for feeds in runs((0, 3, 0, 2), EITHER):
        assert_same(run(feeds), graphwright.evaluate(model, feeds))
