"""Target-independent simplification rules."""

from graphwright.passes import control_flow
from graphwright.passes.folding import fold_constants
from graphwright.passes.simplify import arithmetic, broadcasts, draws, reshapes, slices
from graphwright.rewrite import deferred_rules

RULES = [
    fold_constants,
    *reshapes.RULES,
    *slices.RULES,
    *arithmetic.RULES,
    *broadcasts.RULES,
    *draws.RULES,
    *deferred_rules(f"{__name__}.erfc", "erfc-in-gelu-as-erf", erfc_in_gelu_as_erf="Erfc"),
    *control_flow.RULES,
]
