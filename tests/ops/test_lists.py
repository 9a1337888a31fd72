"""Sequences and optionals: kept for ONNX, and turned into tensors where that is possible."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwright
from graphwright.errors import InvalidModel, Unsupported
from graphwright.ops import lists
from tests.support.facts import check_inference
from tests.support.loops import branch, loop, model_of, runs
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx

SEQ = "seq(float[?, ?])"
POSITIONS = 1, 0, -1, -2
ROWS = "rows = SplitToSequence<keepdims=0>(x) row = Gather(z, zero)"
MIXED = "wide = Concat<axis=0>(x, z) mixed = SequenceConstruct(x, wide, z)"


def check(outputs, nodes, counts=POSITIONS, **options):
    check_onnx(model_of(outputs, nodes), *runs(counts, (True, False)), **options)


@pytest.mark.parametrize(
    "nodes",
    [
        "s = SplitToSequence<axis=1>(x) y = SequenceAt(s, last)",
        "s = SplitToSequence<axis=1>(x, two) y = SequenceAt(s, one)",
        "s = SplitToSequence(x) y = SequenceAt(s, count)",
        "w = Concat<axis=0>(x, z, x) s = SplitToSequence(w, two) y = SequenceAt(s, count)",
        """sizes = Constant<value_ints=[1, 2]>() s = SplitToSequence<axis=-1>(x, sizes)
        y = SequenceAt(s, count)""",
        "s = SplitToSequence(x) y = ConcatFromSequence<axis=1>(s)",
        f"{ROWS} y = ConcatFromSequence<axis=-1, new_axis=1>(rows)",
        f"""{ROWS} s = SequenceInsert(rows, row, count)
        y = ConcatFromSequence<axis=0, new_axis=1>(s)""",
        f"{ROWS} s = SequenceErase(rows, count) y = ConcatFromSequence<axis=0, new_axis=1>(s)",
        "s = SequenceConstruct(x, z) y = SequenceAt(s, count)",
        f"{MIXED} y = SequenceAt(mixed, count)",
        f"""{MIXED} s = SequenceErase(mixed, zero) more = SequenceInsert(s, x, last)
        y = ConcatFromSequence<axis=0>(more)""",
        "o = Optional(x) y = OptionalGetElement(o)",
        f"""s = {branch("go", "t = SequenceConstruct(x, z)", "e = SequenceConstruct(z, z)", SEQ)}
        y = ConcatFromSequence<axis=1>(s)""",
    ],
)
def test_a_list_becomes_tensors(nodes):
    check("mat y", nodes)


def test_lengths():
    check(
        "int64 a, int64 b, bool c",
        f"""{ROWS} a = SequenceLength(rows)
        pairs = SplitToSequence(x, two) b = SequenceLength(pairs)
        o = Optional<type=float[2]>() c = OptionalHasElement(o)""",
    )


@pytest.mark.parametrize(
    ("first", "item", "join"),
    [
        ("SequenceEmpty()", "f = Cast<to=1>(i) item = Add(x, f)", "axis=1"),
        ("SequenceConstruct(z, x)", "item = Neg(x)", "axis=0"),
        ("SequenceConstruct(z)", "old = SequenceAt(s, last) item = Add(old, x)", "axis=-1"),
        ("SequenceEmpty()", "item = SequenceAt(parts, i)", "axis=0"),
        (
            "SequenceEmpty()",
            """next = Add(i, one) stop = Unsqueeze(next, front) item = Slice(x, front, stop)""",
            "axis=0",
        ),
    ],
    ids=["from empty", "onto items", "reads itself", "reads another list", "of growing items"],
)
def test_a_loop_that_appends(first, item, join):
    text = loop(
        'count, "", first', f"{SEQ} s", f"{SEQ} longer", f"{item} longer = SequenceInsert(s, item)"
    )
    nodes = f"parts = SplitToSequence(z) first = {first} all = {text}"
    check("mat y", f"{nodes} y = ConcatFromSequence<{join}>(all)", (2, 1))


def test_sequence_map():
    check(
        "float[?] y",
        f"""{ROWS} mapped = SequenceMap<body = each (float[?] a, float[?] b) => (float[?] c) {{
            c = Mul(a, b) }}>(rows, row)
        y = ConcatFromSequence<axis=0>(mapped)""",
    )


def test_items_of_an_input_do_not_share_their_sizes(tmp_path):
    model = onnx_model(
        """(seq(float[n]) s, float[m] x) => (int64[1] a, int64[1] b, seq(float[?]) longer) {
            first = SequenceAt(s, zero) second = SequenceAt(s, one)
            a = Shape(first) b = Shape(second) longer = SequenceInsert(s, x, one)
        }""",
        zero=ints(0)[0],
        one=ints(1)[0],
    )
    check_onnx(model, {"s": [floats(2), floats(5)], "x": floats(1)}, skip=["ir"])
    with pytest.raises(Unsupported, match=r"SequenceAt.*IR has no lists"):
        graphwright.convert(model, tmp_path / "model.xml")


def test_a_position_past_the_end():
    with pytest.raises(InvalidModel, match="position 2 is outside a list of 2"):
        graphwright.load(model_of("mat y", "s = SequenceConstruct(x, z) y = SequenceAt(s, two)"))


@settings(max_examples=15)
@given(st.integers(0, 5), st.integers(0, 2), st.sampled_from([None, 1, 2]), st.integers(-1, 0))
def test_inference(rows, columns, size, position):
    def build(b, x, extra):
        parts = b(lists.SplitToList(), x, size and b.constant(size))
        parts = b(lists.ListInsert(), b(lists.ListInsert(), parts, extra), extra, b.constant(0))
        parts = b(lists.ListErase(), parts, b.constant(position))
        ends = [b(lists.ListItem(), parts, b.constant(end)) for end in (0, -1)]
        return [b(lists.ConcatList(), parts), b(lists.ListLength(), parts), *ends]

    x, extra = floats(rows, columns), floats(3, columns)
    joined, *_ = check_inference(build, x, extra)
    np.testing.assert_array_equal(joined, np.concatenate([extra, x] if position else [x, extra]))
