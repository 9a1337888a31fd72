"""A longer run: `python -m tests.mutation [--mutants N] [--first SEED] [EXAMPLE...]`."""

import argparse
import sys
from collections import Counter

from tests.mutation.examples import EXAMPLES
from tests.mutation.judge import judge

parser = argparse.ArgumentParser(description="Judge mutants of the rules' examples.")
parser.add_argument("examples", nargs="*", help="the beginnings of their names; by default, all")
parser.add_argument("--mutants", type=int, default=200, help="how many of each example")
parser.add_argument("--first", type=int, default=0, help="the first seed")
options = parser.parse_args()

faults = Counter()
for seed in range(options.first, options.first + options.mutants):
    for example in EXAMPLES:
        if example.startswith(tuple(options.examples) or ""):
            try:
                judge(example, seed)
            except Exception as error:
                culprit = getattr(error, "rule", type(error).__name__)
                faults[culprit] += 1
                if faults[culprit] <= 3:
                    print(f"{culprit}:", error, *getattr(error, "__notes__", ()), "", sep="\n")
                else:
                    print(f"{culprit}: also {example} with seed {seed}\n")
                sys.stdout.flush()
print(f"{faults.total()} faults", *(f"{name}: {n}" for name, n in faults.items()), sep="\n")
sys.exit(bool(faults))
