import onnx

from tests.support.models import onnx_model

TENSOR = "{}"


def write(folder, weights, last_op=None):
    text = f"""(float[n,4] x) => (float[n,{weights.shape[1]}] y) {{
        product = MatMul(x, w)
        active = Relu(product)
        y = {last_op or "Add"}(active, active)
    }}"""
    onnx.save(onnx_model(text, w=weights), folder / "net.onnx")
    return folder / "net.onnx"
