import sys
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwright
from graphwright import GraphwrightError
from graphwright.reports.view.drawing import Drawing
from graphwright.reports.view.layout import OUTSIDE
from tests.support.invoking import invoke, saved
from tests.support.models import onnx_model

RELU = "(float[2] x) => (y) { y = Relu(x) }"


def drawn(scopes, reads):
    """The boxes of a model whose node i lies in `scopes[i]`, and adds the tensors `reads[i]`."""
    lines = [f"t{i + 1} = Add(t{a}, t{b})" for i, (a, b) in enumerate(reads)]
    outputs = ", ".join(f"t{i + 1}" for i in range(len(reads)) if i + 1 not in sum(reads, ()))
    model = onnx_model(f"(float[n] t0) => ({outputs}) {{ {' '.join(lines)} }}")
    for index, (node, scope) in enumerate(zip(model.graph.node, scopes, strict=True)):
        node.name = f"{scope}n{index}"
    return Drawing(graphwright.load(model), {}).boxes


@st.composite
def tangles(draw):
    runs = st.tuples(st.sampled_from(["", "a/", "a/b/", "a/c/", "d/"]), st.integers(1, 7))
    scopes = [scope for scope, n in draw(st.lists(runs, min_size=1, max_size=8)) for _ in range(n)]
    earlier = [st.integers(0, index) for index in range(len(scopes))]
    return scopes, [draw(st.tuples(tensor, tensor)) for tensor in earlier]


@given(tangles())
def test_each_node_is_drawn_once_and_wires_run_down_between_the_boxes(tangle):
    boxes = drawn(*tangle)
    names = [box["name"] for box in boxes if box.get("kind") == "Add"]
    assert sorted(names) == sorted(f"{scope}n{index}" for index, scope in enumerate(tangle[0]))
    for group in (box for box in boxes if "members" in box):
        members = [boxes[number] for number in group["members"]]
        for a, b in combinations(members, 2):
            apart = abs(a["centre"] - b["centre"]) > (a["room"] + b["room"]) / 2
            assert apart or a["row"] != b["row"]
        for wire in group["wires"]:
            top = -1 if wire["tail"] == OUTSIDE else members[wire["tail"]]["row"]
            ends = [len(boxes) if h == OUTSIDE else members[h]["row"] for h in wire["heads"]]
            assert top < min(ends)
            for passed in (member for member in members if top < member["row"] < max(ends)):
                assert abs(passed["centre"] - wire["lane"]) > passed["room"] / 2


@pytest.mark.parametrize(
    ("scopes", "groups"),
    [
        (["a/b/"] * 6, [("a/b", "6 nodes")]),
        (["a/"] * 3 + [""] + ["a/"] * 3, [("a", "7 nodes")]),
        (["a/"] * 5 + ["b/"] + ["a/"] * 6, [("a", "5 nodes"), ("a", "6 nodes")]),
    ],
    ids=["scopes with one child merge", "a node with none joins in", "a detour splits a scope"],
)
def test_the_groups_of_a_chain(scopes, groups):
    boxes = drawn(scopes, [(index, index) for index in range(len(scopes))])
    assert [(b["title"], *b["lines"]) for b in boxes[1:] if b["family"] == "group"] == groups


def test_the_install_line_is_given_where_pygraphviz_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(GraphwrightError, match=r"pip install .graphwright\[view\]"):
        invoke("view", "unread.onnx")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("<html>", "is not a report from verify"),
        ("[]", "is not a report from verify"),
        (
            '{"match": true, "tolerance": 1, "first_wrong": null,'
            ' "tensors": [{"name": "other", "error": 0, "problem": ""}]}',
            "names no tensor of this model",
        ),
    ],
)
def test_a_wrong_report_is_refused(tmp_path, monkeypatch, report, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.json").write_text(report)
    with pytest.raises(GraphwrightError, match=message):
        invoke("view", saved(onnx_model(RELU), "m.onnx"), "--report", "report.json")
    assert not (tmp_path / "m.html").exists()


def test_the_page_cannot_replace_the_model(tmp_path):
    path = saved(onnx_model(RELU), tmp_path / "m.onnx")
    with pytest.raises(GraphwrightError, match=r"must end in \.html"):
        invoke("view", path, "-o", path)
