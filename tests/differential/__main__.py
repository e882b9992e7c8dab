"""The command behind `make differential`."""

import argparse
import os
import shutil
import sys
from collections import Counter

from differential.catalogue import all_habits
from differential.comparison import compare, share_as_meant
from differential.generator import generate, generate_single
from differential.labs import ROOT

KEPT = ROOT / "build" / "differential"
# A smaller run may miss a habit, or meet a few unlucky combinations, by chance.
FULL_RUN = 2000


def main() -> int:
    """Compare the notebooks that the options name. Return 1 on a disagreement or a vacuous run."""
    parser = argparse.ArgumentParser(description="Compare the grader with IPython.")
    parser.add_argument("--count", type=int, help=f"{FULL_RUN}, or with --single every habit")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--single", action="store_true", help="give each notebook one habit")
    parser.add_argument("--processes", type=int, default=min(os.cpu_count() or 1, 4))
    options = parser.parse_args()
    make, whole = generate, FULL_RUN
    if options.single:
        make, whole = generate_single, len(all_habits())
    seeds = range(options.first_seed, options.first_seed + (options.count or whole))

    shutil.rmtree(KEPT, ignore_errors=True)
    comparisons = []
    for comparison in compare(map(make, seeds), options.processes):
        comparisons.append(comparison)
        if comparison.disagreements:
            print(comparison.describe(), end="\n\n", flush=True)
            comparison.notebook.save(KEPT / str(comparison.notebook.seed))

    states = Counter(v.state for each in comparisons for v in each.verdicts.values())
    share = share_as_meant(comparisons)
    working = set().union(*(each.working_habits() for each in comparisons))
    failed = sorted(each.notebook.seed for each in comparisons if each.disagreements)
    print(
        f"IPython left {states['right']} answers right, {states['wrong']} wrong and "
        f"{states['broken']} broken.\n{share:.1%} of the exercises with habits came out as meant, "
        f"under {len(working)} of the {len(all_habits())} habits.\n"
        f"The grader disagrees on {len(failed)} of {len(comparisons)} notebooks."
    )
    if failed:
        again = f"COUNT=1 FIRST_SEED={failed[0]}" + (" SINGLE=1" if options.single else "")
        print(f"They are saved in {KEPT}. To repeat the first: make differential {again}")
    idle = [str(habit) for habit in all_habits() if habit not in working]
    if len(seeds) >= whole and (idle or share < 0.9):
        print("This run proves too little. Habits that never worked:", *idle, sep="\n  ")
        return 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
