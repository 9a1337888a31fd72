"""Images of unknown sizes, and windows that slide over them."""

from hypothesis import strategies as st

from graphwright.ops.support.windows import Window
from tests.support.models import floats, onnx_model


def image_model(node, rank, opset=21, **weights):
    """`y = node`, where `x` has four channels and `rank` spatial axes of unknown sizes."""
    sizes, unknown = ",".join("dhw"[:rank]), ",".join("?" * (rank + 2))
    text = f"(float[n,4,{sizes}] x) => (float[{unknown}] y) {{ y = {node} }}"
    return onnx_model(text, opset, **weights)


def images(rank):
    """Inputs for `image_model`, which leave every remainder by 2 and by 3 on each axis."""
    shapes = (1, 4, 7, 9, 5), (2, 4, 8, 11, 6), (1, 4, 6, 10, 7)
    return [{"x": floats(*shape[: rank + 2])} for shape in shapes]


@st.composite
def windows(draw):
    """A window, a kernel and spatial sizes. The kernel need not fit."""
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.tuples(*[st.integers(low, high)] * rank))

    auto_pad = draw(st.sampled_from(["explicit", "explicit", "same_upper", "same_lower"]))
    window = Window.of(rank, each(1, 3), each(1, 2), each(0, 2), each(0, 2), auto_pad)
    return window, each(1, 3), each(0, 7)
