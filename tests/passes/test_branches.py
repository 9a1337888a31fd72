"""Each rule on control flow fires where it should, and keeps the results."""

import pytest

import graphwright
from graphwright.pipeline import stages
from tests.support.loops import branch, loop, model_of, runs
from tests.support.routes import check_onnx

EITHER = True, False


def simplified(outputs, nodes, feeds=None, skip=()):
    """The names of the rules that fire, and the top-level If or Loop that is left."""
    source = model_of(outputs, nodes)
    check_onnx(source, *feeds or runs(go=EITHER), skip=["onnx-other-opset", *skip])
    model = graphwright.load(source)
    trace = stages.optimise(model, None)
    return trace, next((node for node in model.graph.nodes if node.op.bodies), None)


TWO_WAYS = """If(go) <then_branch = a () => (mat t, mat u) {{ t = Neg(x) u = {} }},
    else_branch = b () => (mat e, mat f) {{ e = Abs(x) f = {} }}>"""


def test_an_unused_branch_output_takes_its_captures_along():
    _, node = simplified("mat y", "y, w = " + TWO_WAYS.format("Neg(z)", "Abs(z)"))
    assert (len(node.inputs), len(node.outputs)) == (2, 1)


@pytest.mark.parametrize(
    ("then", "otherwise", "left"), [("z", "z", 1), ("block", "block", 1), ("z", "x", 2)]
)
def test_what_both_branches_pass_through(then, otherwise, left):
    nodes = "y, w = " + TWO_WAYS.format(f"Identity({then})", f"Identity({otherwise})")
    assert len(simplified("mat y, mat w", nodes)[1].outputs) == left


def test_a_capture_that_folds_moves_into_the_body():
    text = loop("count, go, x", "mat a", "mat b", "b = Mul(a, quarter)")
    _, node = simplified("mat y", f"quarter = Mul(half, half) y = {text}")
    assert len(node.inputs) == 3


@pytest.mark.parametrize(
    ("nodes", "carried"),
    [
        ("c = Add(a, b) d = Identity(b)", 1),
        ("c = Add(a, b) d = Identity(z)", 1),
        ("c = Add(a, b) d = Identity(x)", 2),
        ("c = Neg(a) d = Add(a, b)", 1),
        ("c = Add(a, b) d = Neg(b)", 2),
    ],
    ids=["unchanged", "reset to its start", "set to another", "unused", "used inside only"],
)
def test_carried_values_that_are_not_needed(nodes, carried):
    text = loop("count, go, x, z", "mat a, mat b", "mat c, mat d", nodes)
    assert simplified("mat y", f"y, w = {text}")[1].op.carried == carried


@pytest.mark.parametrize(
    ("inputs", "more", "stays"),
    [
        ("zero, go", "Identity(going)", False),
        ("count, no", "Identity(going)", False),
        ("one, yes", "Identity(go)", False),
        ("three, yes", "Identity(no)", False),
        ("one, go", "Identity(going)", True),
        ("count, yes", "Identity(no)", True),
    ],
)
def test_a_loop_that_runs_at_most_once(inputs, more, stays):
    nodes = "b = Add(a, z) r = ReduceSum<keepdims=0>(b)"
    text = loop(f"{inputs}, x", "mat a", "mat b, float r", nodes, more)
    assert bool(simplified("mat y, float[?] rows", f"y, rows = {text}")[1]) == stays


@pytest.mark.parametrize(
    ("start", "entry", "step", "more", "counted"),
    [
        ("zero", "Less(zero, count)", "one", "Less(next, count)", True),
        ("zero", "Identity(go)", "one", "Greater(count, next)", True),
        ("one", "LessOrEqual(one, count)", "one", "LessOrEqual(next, count)", True),
        ("two", "Less(zero, count)", "one", "Less(next, count)", True),
        ("zero", "Less(zero, count)", "two", "Less(next, count)", False),
        ("zero", "Less(zero, count)", "one", "Less(count, next)", False),
    ],
    ids=["while", "do while", "inclusive", "another entry test", "steps by 2", "the other way"],
)
def test_a_counter_gives_a_trip_count(start, entry, step, more, counted):
    nodes = f"next = Add(k, {step}) f = Cast<to=1>(k) b = Add(a, f)"
    limit = '""' if counted else "three"
    text = loop(f"{limit}, entry, {start}, x", "int64 k, mat a", "int64 next, mat b", nodes, more)
    trace, node = simplified("int64 end, mat y", f"entry = {entry} end, y = {text}")
    assert ("count-trips" in trace) == counted
    is_plain = (start, entry, counted) == ("zero", "Less(zero, count)", True)
    assert node.op.carried == (1 if is_plain else 2)


SQUEEZED = f"""shape = Shape(x) rows = Gather(shape, zero) single = Equal(rows, one)
    v = {branch("single", "t = Squeeze(x, front)", "e = Identity(x)", "float[]")}"""
WITH_A_RANK_TEST = f"""size = Shape(v) rank = Size(size) flat = Equal(rank, one)
    w = {branch("flat", "t = Unsqueeze(v, front)", "e = Unsqueeze(v, front)", "float[]")}"""


@pytest.mark.parametrize(
    ("nodes", "rows"),
    [
        (f"{SQUEEZED} y = Transpose<perm=[1, 0]>(v)", 2),
        (f"{SQUEEZED} {WITH_A_RANK_TEST} y = Transpose<perm=[1, 0]>(w)", 1),
        ("v = Squeeze(x) u = Relu(v) y = Transpose<perm=[1, 0]>(u)", 2),
    ],
    ids=["keeps the axis", "drops it, by way of a second If", "a Squeeze without axes"],
)
def test_only_one_rank_can_run(nodes, rows):
    assert simplified("mat y", nodes, list(runs([0], rows=rows)))[1] is None


def test_both_ranks_can_run():
    feeds = [*runs([0], rows=1), *runs([0], rows=2)]
    _, node = simplified("int64[?] y", f"{SQUEEZED} u = Relu(v) y = Shape(u)", feeds, ["ir"])
    assert node.output.shape is None
