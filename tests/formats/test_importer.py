import pytest

import graphwright
from graphwright.errors import InvalidModel
from tests.support.models import floats, ints, onnx_model


@pytest.mark.parametrize("op", ["AddV2", "Less", "SelectV2", "BitwiseAnd"])
def test_a_missing_input_is_the_fault_of_the_model(op):
    text = f"""node {{ name: "x" op: "Placeholder"
            attr {{ key: "dtype" value {{ type: DT_INT32 }} }} }}
        node {{ name: "y" op: "{op}" input: "x" }}"""
    with pytest.raises(InvalidModel, match=r"it needs \d inputs"):
        graphwright.load(text.encode())


@pytest.mark.parametrize("op", ["LayerNormalization(x, w)", "Dropout(x)", "Pad(x, p)"])
def test_a_body_has_no_unused_nodes(op):
    text = f"""(float[2,3] x, bool c) => (y) {{ y = If(c) <
        then_branch = t () => (r) {{ r = {op} }}, else_branch = e () => (s) {{ s = {op} }}> }}"""
    model = graphwright.load(onnx_model(text, w=floats(3), p=ints(0, 1, 0, 1)))
    bodies = [body for node in model.graph.nodes for body in node.op.bodies]
    assert [node for body in bodies for node in body.nodes if node.is_unused] == []
    assert len(bodies) == 2
