"""Patterns in `--state`, and the variables in the summary."""

import pytest

import graphwright
from graphwright.cli.convert import summary
from graphwright.errors import UsageError
from graphwright.pipeline.port_options import state_pairs
from tests.support.invoking import invoke, saved
from tests.support.models import onnx_model


def sums(inputs, outputs):
    """Each output is the input at its position, plus x."""
    ports = ", ".join(f'float[n, 3] "{name}"' for name in ["x", *inputs])
    body = " ".join(f'"{y}" = Add("{x}", x)' for x, y in zip(inputs, outputs, strict=True))
    results = ", ".join(f'"{name}"' for name in ["y", *reversed(outputs)])
    return onnx_model(f'({ports}) => ({results}) {{ y = Neg("{outputs[0]}") {body} }}')


def pairs(inputs, outputs, state):
    return state_pairs(graphwright.load(sums(inputs.split(), outputs.split())).graph, state)


@pytest.mark.parametrize(
    ("inputs", "outputs", "state"),
    [
        ("past.0.k past.10.v", "present.0.k present.10.v", "past.*->present.*"),
        ("past.0.k past.10.v", "present.0.k present.10.v", {"past.*": "present.*"}),
        ("in_0_k in_1_v h", "0/k/out 1/v/out next", "in_*_*->*/*/out,h->next"),
        ("past.0 past.1", "new.0 new.1", "past.*->new.*,past.0->new.0,past.0->new.0"),
        ("a.old:0 b.old:0", "a.new b.new", "*.old->*.new"),
    ],
)
def test_what_a_star_matches_pairs_the_ports(inputs, outputs, state):
    assert pairs(inputs, outputs, state) == dict(zip(inputs.split(), outputs.split(), strict=True))


def test_a_name_with_a_star_is_no_pattern():
    assert pairs("a* a1", "b* b1", "a*->b*") == {"a*": "b*"}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("pasts.*->new.*", r"no input matches 'pasts\.\*'\nThe closest names: 'past\."),
        ("past.*->news.*", r"no output matches 'news\.\*'"),
        ("past.*->new.*", "'past.1' has no partner: there is no output named 'new.1'"),
        ("past*0->new*0", "'new.20' has no partner: there is no input named 'past.20'"),
        ("past.*->new.0", r"same number of \*"),
        ("past.0->new.*", r"same number of \*"),
        ("*st.0->*w.0", "no partner"),
        ("past.0*->new.0*,past.0->new.20", "one input is paired with two outputs"),
    ],
)
def test_bad_patterns(state, message):
    with pytest.raises(UsageError, match=message):
        pairs("past.0 past.1", "new.0 new.20", state)


@pytest.mark.parametrize(
    ("count", "lines"),
    [(2, ["past.0: f32[?, 3]", "past.1: f32[?, 3]"]), (60, ["past.0 and 59 more: f32[?, 3]"])],
)
def test_the_summary_lists_the_variables(tmp_path, count, lines):
    inputs, outputs = ([f"{side}.{n}" for n in range(count)] for side in ("past", "present"))
    source, out = saved(sums(inputs, outputs), tmp_path / "sums.onnx"), tmp_path / "out.xml"
    _, text = invoke("convert", source, "-o", out, "--state", "past.*->present.*")
    assert [line[8:] for line in text.splitlines() if line.startswith("state")] == lines
    variables = graphwright.convert(out, tmp_path / "again.xml").variables
    assert {name: fact.dims[1] for name, fact in variables.items()} == dict.fromkeys(inputs, 3)


def test_the_summary_counts_the_files_beside_the_graph_and_its_weights(tmp_path):
    conversion = graphwright.convert(sums(["a"], ["b"]), tmp_path / "m.xml")
    graph, weights = conversion.files
    lines = summary(conversion.replace(files=(graph, weights, *[graph] * 11)))
    assert f"wrote   {graph}, {weights} and 11 more files (" in "\n".join(lines)
