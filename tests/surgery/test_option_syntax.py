import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphwright.errors import UsageError
from graphwright.formats.importing import option_syntax
from graphwright.formats.importing.request import DynamicDim, InputSpec
from graphwright.graph import DType

PARSERS = [
    option_syntax.parse_inputs,
    option_syntax.parse_names,
    option_syntax.parse_channels,
    option_syntax.parse_layouts,
    option_syntax.parse_pairs,
    lambda text, names: option_syntax.parse_shapes(text),
]
TOKENS = [*"[](){},:? =-.0179xnc²\n", "->", "..", "...", "f32", "True", "nan", "1e999", "9" * 400]


@pytest.mark.parametrize(
    ("text", "specs"),
    [
        ("a, b", [InputSpec("a"), InputSpec("b")]),
        ("x[1,?,-1]", [InputSpec("x", shape=(1, DynamicDim(), DynamicDim()))]),
        ("x(1,3),y[]", [InputSpec("x", shape=(1, 3)), InputSpec("y", shape=())]),
        (
            "x[1..8 ..4 2..]",
            [InputSpec("x", shape=(DynamicDim(None, 1, 8), DynamicDim(high=4), DynamicDim(low=2)))],
        ),
        ("x[N,seq=1..9]", [InputSpec("x", shape=(DynamicDim("N"), DynamicDim("seq", 1, 9)))]),
        ("x{i64}[2]", [InputSpec("x", DType.i64, (2,))]),
        ("0:conv[2]{u8}", [InputSpec("0:conv", DType.u8, (2,))]),
        ("a->true,b->-1e-2", [InputSpec("a", value=True), InputSpec("b", value=-0.01)]),
        ("s:1[2,2]->[[1,2],[3 4]]", [InputSpec("s:1", shape=(2, 2), value=[1, 2, 3, 4])]),
    ],
)
def test_inputs(text, specs):
    assert option_syntax.parse_inputs(text) == specs


@pytest.mark.parametrize(
    "text",
    ["", "a,", "x[1", "x[1,,2]", "x[8..1]", "x[-2]", "x{f33}", "x->", "x[1]y", "x[4294967296]"],
)
def test_malformed_inputs_are_refused(text):
    with pytest.raises(UsageError):
        option_syntax.parse_inputs(text)


def test_channel_values_keep_their_order_and_every_number():
    assert option_syntax.parse_channels("[200,1],(1e-2 2)") == [(None, (200, 1)), (None, (0.01, 2))]
    assert option_syntax.parse_channels("a[1],b(2)") == [("a", (1,)), ("b", (2,))]
    with pytest.raises(UsageError, match="name every entry"):
        option_syntax.parse_channels("a[1],[2]")


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("nhwc->NCHW", [(None, (tuple("nhwc"), tuple("nchw")))]),
        ("x(?c...),y(nc)", [("x", (("?", "c", "..."), None)), ("y", (("n", "c"), None))]),
        ("x[n,c]->[c,n]", [("x", (("n", "c"), ("c", "n")))]),
        ("[n,c],(nc)", [(None, (("n", "c"), None))] * 2),
    ],
)
def test_layouts(text, entries):
    assert option_syntax.parse_layouts(text) == entries


@pytest.mark.parametrize("text", ["nn", "[n,c,...]->[n*c,...]", "nc->", "x(nc,nc)"])
def test_malformed_layouts_are_refused(text):
    with pytest.raises(UsageError):
        option_syntax.parse_layouts(text)


@given(st.text(min_size=1, max_size=8))
def test_an_exact_name_wins_whatever_it_holds(name):
    assert option_syntax.parse_names(name, {name}) == [name]
    assert option_syntax.parse_inputs(f"{name}[2],other", {name})[0] == InputSpec(name, shape=(2,))


@settings(max_examples=600)
@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_parses_or_raises_our_own_error(text):
    for parse in PARSERS:
        try:
            items = parse(text, {"x", "n,c"})
        except UsageError:
            continue
        assert items
