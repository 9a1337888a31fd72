"""Fed in chunks, the streaming form gives Kaldi's results for the whole utterance."""

import re

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported, UsageError
from tests.formats.kaldi.support import Case, runner
from tests.support.invoking import invoke
from tests.support.runtimes import assert_same, openvino_core


def delay_in(notes):
    return int(re.search(r"a delay of (\d+) frames", " ".join(notes))[1])


def with_state(run, source, **options):
    """Feeds a model's next state back to it."""
    graph = graphwright.load(source, **options | {"explicit_state": True}).graph
    facts = {p.name: p.declared for p in graph.parameters if "/" in p.name}
    state = {name: np.zeros(fact.dims, fact.dtype.numpy) for name, fact in facts.items()}

    def step(feeds):
        results = run(feeds | state)
        state.update((name, results[f"next_{name}"]) for name in facts)
        return results

    return step


def streamed(run, feeds, delay, sizes, subsampling=1):
    """`sizes` are those of the chunks, and repeat."""
    frames, rows, start = feeds["input"], [], 0
    while start < len(frames) + delay:
        stop = start + sizes[len(rows) % len(sizes)]
        chunk = frames[np.minimum(np.arange(start, stop), len(frames) - 1)]
        rows.append(np.array(run(feeds | {"input": chunk})["output"]))
        start = stop
    return np.concatenate(rows)[delay // subsampling :][: -(-len(frames) // subsampling)]


def stream(case, route, folder, sizes, length=23, **options):
    options |= {"explicit_state": route == "evaluator"}
    run, notes = runner(route, case.binary, folder, **options)
    run = run if route == "xml" else with_state(run, case.binary, **options)
    subsampling = options.get("frame_subsampling", 1)
    return streamed(run, case.feeds(length), delay_in(notes), sizes, subsampling), notes


@pytest.mark.parametrize("route", ["xml", "onnx", "evaluator"])
@pytest.mark.parametrize(
    ("chunk", "sizes"), [(1, [1]), (4, [4]), (50, [50]), ("frames", [2, 7, 1, 3])]
)
def test_a_tdnn_lstm_in_chunks(chunk, sizes, route, tmp_path):
    case = Case("tdnn_lstm")
    got, _ = stream(case, route, tmp_path, sizes, chunk=chunk)
    assert_same({"y": got}, {"y": case["output23"]})


@pytest.mark.parametrize(
    ("name", "route", "chunk"),
    [
        ("tdnn_lstm", "xml", 3),
        ("tdnn_lstm", "evaluator", 12),
        ("tdnnf", "onnx", 6),
        ("nnet1_lstm", "evaluator", 6),
    ],
)
def test_chunks_with_subsampling(name, route, chunk, tmp_path):
    case = Case(name)
    got, _ = stream(case, route, tmp_path, [chunk], chunk=chunk, frame_subsampling=3)
    assert_same({"y": got}, {"y": case["output23"][::3]})


@pytest.mark.parametrize("name", ["tdnnf", "convolutions", "nnet2_mixture", "past_statistics"])
def test_openvino_keeps_the_context_of_chunks_of_any_length(name, tmp_path):
    case = Case(name)
    got, _ = stream(case, "xml", tmp_path, [2, 7, 1], chunk="n")
    assert_same({"y": got}, {"y": case["output23"]})


@pytest.mark.parametrize("length", [1, 23])
@pytest.mark.parametrize(
    "name",
    [
        "tdnnf",
        "grus",
        "convolutions",
        "attention",
        "past_statistics",
        "simple_components",
        "nnet2_mixture",
        "nnet1_lstm",
        "nnet1_frames",
    ],
)
def test_other_networks_in_chunks(name, length, tmp_path):
    case = Case(name)
    got, notes = stream(case, "evaluator", tmp_path, [3, 1, 5], length, chunk="n")
    assert_same({"y": got}, {"y": case[f"output{length}"]})
    assert "last rows differ" not in " ".join(notes)


@pytest.mark.parametrize(
    ("name", "route", "right"),
    [
        ("optional_context", "evaluator", 18),
        ("descriptors", "onnx", 15),
        ("running_statistics", "xml", 0),
    ],
)
def test_a_layer_that_looks_for_the_end_is_noted(name, route, right, tmp_path):
    case = Case(name)
    got, notes = stream(case, route, tmp_path, [4], chunk=4)
    assert "the last rows differ from Kaldi's" in " ".join(notes)
    wanted = case["output23"]
    if right:
        assert_same({"y": got[:right]}, {"y": wanted[:right]})
    else:  # only the last columns, of the short window, are final so soon
        assert_same({"y": got[:21, -4:]}, {"y": wanted[:21, -4:]})


def test_a_tdnn_is_delayed_by_no_more_than_its_right_context(tmp_path):
    _, said = invoke(
        "convert", Case("tdnnf").saved(tmp_path), "-o", tmp_path / "a.xml", "--chunk", 8
    )
    assert "a delay of 5 frames" in said
    assert "input: f32[8, 4]" in said
    assert "input   state" not in said


def test_resetting_the_state_starts_another_utterance(tmp_path):
    case = Case("tdnn_lstm")
    delay = delay_in(graphwright.convert(case.binary, tmp_path / "a.xml", chunk=4).notes)
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    request = (
        openvino_core().compile_model(tmp_path / "a.xml", "CPU", settings).create_infer_request()
    )
    for length in 23, 5:
        request.reset_state()
        got = streamed(request.infer, case.feeds(length), delay, [4])
        assert_same({"y": got}, {"y": case[f"output{length}"]})


def test_ir_can_have_its_state_as_inputs_and_outputs(tmp_path):
    case = Case("tdnn_lstm")
    run, notes = runner("xml", case.binary, tmp_path, chunk=5, explicit_state=True)
    got = streamed(with_state(run, case.binary, chunk=5), case.feeds(), delay_in(notes), [5])
    assert_same({"y": got}, {"y": case["output23"]})


def test_the_position_wraps_by_whole_periods():
    case = Case("past_statistics")
    model = graphwright.load(case.binary, chunk=4, explicit_state=True)
    feeds = {
        p.name: np.ones(p.declared.dims, p.declared.dtype.numpy) for p in model.graph.parameters
    }
    position = 2**22 - 5
    feeds["stream/position"] = np.array([position], np.int32)
    (later,) = graphwright.evaluate(model, feeds)["next_stream/position"]
    assert 10**6 < later < position
    assert (later - position - 4) % 3 == 0


@pytest.mark.parametrize("name", ["blstm", "nnet1_utterance"])
def test_what_needs_the_whole_utterance_is_refused(name):
    with pytest.raises(Unsupported, match="cannot be streamed"):
        graphwright.load(Case(name).binary, chunk=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chunk": 0}, "--chunk must be from 1"),
        ({"chunk": "1.5"}, "--chunk must be from 1"),
        ({"chunk": 4, "frame_subsampling": 3}, "a multiple of 3"),
        ({"chunk": "n", "frame_subsampling": 3}, "a multiple of 3"),
        ({"chunk": 3, "frame_subsampling": 3, "inputs": "input[4,4]"}, "a multiple of 3"),
        ({"explicit_state": True}, "needs --chunk"),
        ({"frame_subsampling": "many"}, "--frame-subsampling must be from 1"),
    ],
)
def test_unfit_options_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        graphwright.load(Case("tdnnf").binary, **options)


@pytest.mark.parametrize("out", ["a.xml", "a.onnx"])
def test_it_is_verified(out, tmp_path):
    source = Case("tdnnf").saved(tmp_path)
    assert invoke("convert", source, "-o", tmp_path / out, "--chunk", 2, "--verify")[0] == 0
