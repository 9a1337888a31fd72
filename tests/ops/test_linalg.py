import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.errors import InvalidModel
from graphwright.ops.einsum import Einsum
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats
from tests.support.nodes import check_nodes


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd, bhkd -> bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("bi,bj->bij", [(2, 3), (2, 4)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("ji", [(2, 3)]),
        ("i,i", [(4,), (4,)]),
        (",i->i", [(), (4,)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = {
        name: floats(*shape, seed=ord(name)) for name, shape in zip("abc", shapes, strict=False)
    }
    check_nodes(f'y = Einsum<equation="{equation}">({", ".join(inputs)})', **inputs)


@pytest.mark.parametrize("equation", ["ij->ik", "i->i", "i..j->i", "ij,j->i", "ij->ii"])
def test_einsum_refuses_a_wrong_equation(equation):
    with pytest.raises(InvalidModel):
        check_inference(lambda b, x: b(Einsum(equation), x), floats(2, 2))


@given(
    st.lists(st.text("ijk", max_size=3), min_size=1, max_size=3),
    st.tuples(*[st.integers(0, 3)] * 3),
)
def test_einsum_inference(terms, sizes):
    equation = ",".join(terms)
    inputs = [floats(*(sizes["ijk".index(label)] for label in term)) for term in terms]
    (y,) = check_inference(lambda b, *tensors: b(Einsum(equation), *tensors), *inputs)
    np.testing.assert_allclose(y, np.einsum(equation, *inputs), atol=1e-3)


@pytest.mark.parametrize(
    "x",
    [floats(2, 4, 4), np.float32([[0, 2], [3, 0]]), np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 7]])],
)
def test_det(x):
    check_nodes("y = Det(x)", x=x)


@pytest.mark.parametrize("adjoint", [False, True])
def test_inverse(adjoint):
    check_ir(lambda x: ov.inverse(x, adjoint), floats(2, 3, 3))
