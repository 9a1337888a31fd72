"""The long run: python -m tests.differential MINUTES [FIRST_SEED]. 0 minutes runs one seed."""

import sys
import time
from itertools import count

from tests.differential.compare import Bench
from tests.differential.search import Search

deadline = time.monotonic() + 60 * float(sys.argv[1])
with Bench() as bench:
    search = Search(bench)
    for seed in count(int(sys.argv[2]) if len(sys.argv) > 2 else 1000):
        for report in search.run(seed):
            print(report, flush=True)
        if time.monotonic() > deadline:
            break
print(f"The last seed was {seed}.\n{search}")
sys.exit(bool(search.kinds))
