import openvino as ov
import openvino.opset1 as opset

TENSOR = "{}"


def write(folder, weights, last_op=None):
    x = opset.parameter([-1, 4], ov.Type.f32)
    product = opset.matmul(x, weights, False, False)
    active = opset.relu(product)
    y = opset.add(active, active)
    for name, node in {"x": x, "product": product, "active": active, "y": y}.items():
        node.set_friendly_name(name)
        node.output(0).set_names({name})
    path = folder / "net.xml"
    ov.save_model(ov.Model([y], [x]), path, compress_to_fp16=False)
    if last_op:
        text = path.read_text().replace('<data auto_broadcast="numpy" />', "")
        path.write_text(text.replace('type="Add"', f'type="{last_op}"'))
    return path
