"""Variable tensors and resource variables, over several calls."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.formats.tflite.cases import cells, lstm_weights
from tests.formats.tflite.nets import Net, interpreter, normal, options
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_core, run_onnxruntime


def assert_streams(net, folder, initial=None, **keywords):
    """IR keeps the state itself, and ONNX is fed it."""
    xml, file = folder / "net.xml", folder / "net.onnx"
    graphwright.convert(net.content(), xml, **keywords)
    done = graphwright.convert(net.content(), file, **keywords)
    reference, inputs = interpreter(net.content()), graphwright.load(file).graph.parameters
    request = openvino_core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    state = {p.name: np.zeros(p.declared.shape, "f4") for p in inputs if p.name not in net.feeds}
    assert state
    assert any("next_NAME" in note for note in done.notes)
    state |= initial or {}
    for call in range(3):
        feeds = {name: x * (call + 1) for name, x in net.feeds.items()}
        wanted, results = reference(feeds), request(feeds)
        assert_same({name: results[name] for name in wanted}, wanted)
        got = run_onnxruntime(str(file), feeds | state)
        assert_same(got, wanted)
        state = {name: got[f"next_{name}"] for name in state}


def sequence_layer(batch=2, **fields):
    net, opt = Net(), options("UnidirectionalSequenceLSTM", act="TANH", **fields)
    x, states = net.fed(normal(batch, 5, 3)), [net.state(batch, 4, name=name) for name in "hc"]
    net.show("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *lstm_weights(), *states, opt=opt, name="y")
    return net


def handle(net, name):
    return net.op(
        "VAR_HANDLE", opt=options("VarHandle", shared_name=name, container=""), out="resource"
    )


def accumulator(*, initialised=True):
    """A loop adds to `total`, by a handle that it is passed. `step` is never written."""
    net = Net()
    start, test, body = Net(net), Net(net), Net(net)
    for name, value in [("total", normal(3)), ("step", normal(3, seed=1))][not initialised :]:
        start.op("ASSIGN_VARIABLE", handle(start, name), value, out=[])
    for each in test, body:
        count, total = each.input("count", (), "int32"), each.input("total", (), "resource")
    test.show("LESS", count, 2, out="bool")
    old, step = (body.op("READ_VARIABLE", v, out="float32") for v in (total, handle(body, "step")))
    body.op(
        "ASSIGN_VARIABLE", total, body.op("ADD", old, step, opt=options("Add"), shape=[3]), out=[]
    )
    body.output(body.op("ADD", count, 1, opt=options("Add")), total)

    net.op("CALL_ONCE", opt=options("CallOnce", init_subgraph_index=start.index), out=[])
    opt = options("While", cond_subgraph_index=test.index, body_subgraph_index=body.index)
    total = handle(net, "total")
    net.op("WHILE", 0, total, opt=opt, out=["int32", "resource"])
    old = net.op("READ_VARIABLE", total, out="float32", name="old")
    y = net.show("MUL", old, net.fed(normal(3, seed=2)), opt=options("Mul"), name="y")
    net.op("ASSIGN_VARIABLE", total, net.op("TANH", y, shape=[3]), out=[])
    return net


def test_cells_keep_their_state(tmp_path):
    assert_streams(cells(), tmp_path)


def test_resource_variables_are_state(tmp_path):
    assert_streams(accumulator(), tmp_path, {"total": normal(3)})
    assert layer_counts(tmp_path / "net.xml")["ReadValue"] == 1


@pytest.mark.parametrize("clip", [0.0, 0.5])
def test_a_sequence_layer_streams_on_request(clip, tmp_path):
    assert_streams(sequence_layer(cell_clip=clip), tmp_path, stateful=True)


def test_a_sequence_layer_otherwise_starts_afresh_and_says_so(tmp_path):
    done = graphwright.convert(sequence_layer(cell_clip=10.0).content(), tmp_path / "net.xml")
    assert any("--stateful" in note for note in done.notes)
    counts = layer_counts(tmp_path / "net.xml")
    assert (counts["LSTMSequence"], counts["ReadValue"]) == (1, 0)


def test_explicit_state_gives_ir_ports(tmp_path):
    done = graphwright.convert(
        sequence_layer().content(), tmp_path / "net.xml", explicit_state=True
    )
    assert (set(done.inputs), set(done.outputs)) == ({"x0", "h", "c"}, {"y", "next_h", "next_c"})


@pytest.mark.parametrize("keywords", [{"batch": 3}, {"inputs": "x0[?,5,3]", "stateful": True}])
def test_the_state_follows_a_new_batch(keywords, tmp_path):
    graphwright.convert(sequence_layer(1).content(), tmp_path / "net.xml", **keywords)
    net = sequence_layer(3)
    run = openvino_core().compile_model(
        tmp_path / "net.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    assert_same({"y": run(net.feeds)["y"]}, interpreter(net.content())(net.feeds))


def test_a_scale_leaves_state_ports_alone():
    net, total = accumulator(), {"total": normal(3)}
    plain, scaled = (graphwright.load(net.content(), explicit_state=True, scale=s) for s in (1, 4))
    feeds = {name: 4 * x for name, x in net.feeds.items()}
    want = graphwright.evaluate(plain, net.feeds | total)
    assert_same(graphwright.evaluate(scaled, feeds | total), want)


def test_a_variable_needs_an_initial_value(tmp_path):
    with pytest.raises(Unsupported, match="no constant initial value"):
        graphwright.convert(accumulator(initialised=False).content(), tmp_path / "net.xml")


def test_a_cut_says_that_it_drops_an_update():
    model = graphwright.load(accumulator().content(), outputs="old")
    assert any("'total' keeps its value" in note for note in model.notes)


@pytest.mark.parametrize(
    ("read", "written", "wanted"),
    [
        ((0.1, 0), (0.1, 0), []),
        ((0.1, -128), (0.1, -128), ["zero point is -128"]),
        ((0.1, 0), (0.2, 0), ["another scale"]),
        ((0.1, 5), (0.1, 0), ["zero point is 5", "another scale"]),
    ],
)
def test_quantised_ports_that_become_state_are_noted(read, written, wanted):
    net = Net()
    x, h = net.input("x", [1, 3], "int8", (0.3, 9)), net.input("h", [3], "int8", read)
    h = net.op("RESHAPE", h, [1, 3], levels=read)
    y = net.show("ADD", x, h, opt=options("Add"), levels=written, name="y")
    net.show("RESHAPE", y, [3], levels=written, name="next")
    notes = graphwright.load(net.content(), state="h->next").notes
    assert all(text in note for text, note in zip(wanted, notes, strict=True))
