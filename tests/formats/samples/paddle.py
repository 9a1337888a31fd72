from tests.formats.paddle.programs import op, pdiparams, pdmodel, variable

TENSOR = "{}"


def write(folder, weights, last_op=None):
    variables = [variable("x", [-1, len(weights)]), variable("w", weights.shape, persistable=True)]
    variables += [variable(name, [-1, weights.shape[1]]) for name in ("product", "active", "y")]
    ops = [
        op("matmul_v2", {"X": "x", "Y": "w"}, "product"),
        op("relu", {"X": "product"}, "active"),
        op(last_op or "elementwise_add", {"X": "active", "Y": "active"}, "y"),
    ]
    (folder / "net.pdmodel").write_bytes(pdmodel(variables, ops, ["x"], ["y"]))
    (folder / "net.pdiparams").write_bytes(pdiparams(weights))
    return folder / "net.pdmodel"
