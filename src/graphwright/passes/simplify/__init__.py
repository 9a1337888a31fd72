"""Target-independent simplification rules."""

from graphwright.passes import control_flow
from graphwright.passes.folding import fold_constants
from graphwright.passes.simplify import arithmetic, broadcasts, reshapes, slices

RULES = [
    fold_constants,
    *reshapes.RULES,
    *slices.RULES,
    *arithmetic.RULES,
    *broadcasts.RULES,
    *control_flow.RULES,
]
