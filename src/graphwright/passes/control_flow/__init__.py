"""Rules that simplify If and Loop nodes, and replace lists with tensors."""

from graphwright.passes.control_flow import counting, ifs, loops
from graphwright.rewrite import deferred_rules

RULES = [
    *ifs.RULES,
    *deferred_rules(
        f"{__name__}.ranks",
        "keep-the-rank-that-can-run",
        take_the_branch_whose_rank_can_run="If",
        squeeze_to_the_rank_that_can_run="SqueezeDynamic",
    ),
    *loops.RULES,
    *counting.RULES,
    *deferred_rules(
        f"{__name__}.lists",
        "turn-lists-into-tensors",
        count_items="ListLength",
        take_item="ListItem",
        insert_item="ListInsert",
        erase_item="ListErase",
        join_items="ConcatList",
        unwrap_optional="OptionalValue",
    ),
    *deferred_rules(
        f"{__name__}.list_flow",
        "turn-lists-into-tensors",
        yield_items_from_branches="If",
        gather_appended_items="Loop",
    ),
]
