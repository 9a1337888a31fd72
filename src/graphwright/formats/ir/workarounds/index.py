"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        HardSigmoid
    """,
}
