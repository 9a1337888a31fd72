"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "draws": """
        Random
    """,
    "ranks": """
        Parameter Result
    """,
}
