"""Where names go when connections are rewired.

P is a model input whose tensor is `p`, A's output is `a`, and N is new and unnamed.
"""

import pytest

from graphwright.edit import DType, Editor, Fact, InPort, OutPort
from graphwright.errors import UsageError
from graphwright.ops.elementwise import Abs, Exp, Negative

MODES = ("merge", "source", "dest")


class Chain:
    """P -> A -> B, and N beside them."""

    def __init__(self):
        self.editor = editor = Editor()
        p = editor.build.input("p", Fact(DType.f32, [2]))
        a = editor.build(Abs(), p)
        a.names.append("a")
        self.P, self.A, self.B = p.producer, a.producer, editor.build(Exp(), a).producer
        self.N = editor.add_node(Negative(), "N")


def give_n_a_source(g, mode):
    InPort(g.N).connection.set_source(OutPort(g.P), mode)
    return g.P, g.N


def move_destination_to_n(g, mode):
    OutPort(g.P).connection.set_destination(InPort(g.N), mode)
    return g.P, g.N


def move_source_to_n(g, mode):
    OutPort(g.P).connection.set_source(OutPort(g.N), mode)
    return g.N, g.A


def give_n_a_destination(g, mode):
    OutPort(g.N).connection.set_destination(InPort(g.A), mode)
    return g.N, g.A


def move_source_past_a(g, mode):
    InPort(g.B).connection.set_source(OutPort(g.P), mode)
    return g.P, g.B


def move_destination_past_a(g, mode):
    InPort(g.A).connection.set_destination(InPort(g.B), mode)
    return g.P, g.B


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("rewire", "connection", "on_p", "on_a"),
    [
        (give_n_a_source, "p/p/", "p/p/", "a/a/a"),
        (move_destination_to_n, "p/p/", "p/p/", "a/a/a"),
        (move_source_to_n, "p//p", "/p/", "a/a/a"),
        (give_n_a_destination, "p//p", "p/p/p", "a/a/a"),
        (move_source_past_a, "pa/p/a", "pa/p/a", "/a/"),
        (move_destination_past_a, "pa/p/a", "pa/p/a", "a/a/a"),
    ],
)
def test_names(rewire, connection, on_p, on_a, mode):
    g = Chain()
    producer, consumer = rewire(g, mode)
    assert InPort(consumer).source == OutPort(producer)
    found = InPort(consumer).connection.names, g.P.output.names, g.A.output.names
    assert found == tuple(list(s.split("/")[MODES.index(mode)]) for s in (connection, on_p, on_a))


def test_the_default_mode_is_source_only_from_a_model_input():
    from_input, from_node = Chain(), Chain()
    move_destination_past_a(from_input, None)
    move_source_past_a(from_node, None)
    assert (from_input.P.output.names, from_node.P.output.names) == (["p"], ["p", "a"])


def test_a_moved_destination_is_left_loose_and_the_new_one_is_inferred():
    g = Chain()
    move_destination_to_n(g, "source")
    assert InPort(g.A).source is None
    assert OutPort(g.P).destinations == [InPort(g.N)]
    assert (g.N.output.shape, g.B.output.shape) == ((2,), None)


def test_bad_requests_change_nothing():
    g = Chain()
    with pytest.raises(UsageError, match="the mode is 'both'"):
        move_source_to_n(g, "both")
    with pytest.raises(UsageError, match="needs a source"):
        InPort(g.N).connection.set_destination(InPort(g.A))
    with pytest.raises(UsageError, match="another graph"):
        InPort(g.A).connect(OutPort(Chain().P))
    assert InPort(g.A).source == OutPort(g.P)
