from tests.formats.tflite.nets import Net

TENSOR = "{}"


def write(folder, weights, last_op=None):
    net = Net()
    x = net.input("x", [None, len(weights)])
    product = net.op("FULLY_CONNECTED", x, weights.T, name="product")
    active = net.op("RELU", product, name="active")
    net.output(net.op(last_op or "ADD", active, active, name="y"))
    return net.save(folder / "net.tflite")
