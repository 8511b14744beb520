"""Count how often a claim on a metric is false, on populations whose every figure is known.

    python benchmarks/claims_coverage.py [--runs 300]

A run draws units with replacement from a finite population, so each true figure is an exact sum.
It certifies each metric alone, all of them as one family, and the table of all by subgroup. The
exit status is 1 if a count is too high to be chance, or if a control that skips a price is missed.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.simulated_claims import (
    CONTROLS,
    DELTA,
    WORLDS,
    alone,
    by_name,
    flagged,
    hypotheses,
    repeat,
    together,
)


def _share(failures):
    return (
        "–" if failures is None else f"{np.mean(failures):.2%}{' flagged' * int(flagged(failures))}"
    )


def _report(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        print(
            f"| {name} | {' | '.join(_share(c.get(name)) for c in columns.values())} |", flush=True
        )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=300, help="in each population")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rng, runs = np.random.default_rng(options.seed), options.runs
    print(f"The share of {runs} runs in which each statement failed. δ = {DELTA:.0%} is allowed.")

    results = defaultdict(dict)
    for name in WORLDS:
        for procedure in (alone, together):
            results[name] |= by_name(repeat(procedure, name, runs, rng))
    _report("classification", {k: v for k, v in results.items() if "class" in k})
    _report("regression", {k: v for k, v in results.items() if "regression" in k})
    losses = by_name([hypotheses(rng) for _ in range(runs)])
    controls = {"best column, unpaid": losses.pop("best column, unpaid")}
    _report("certify_losses", {"failed": losses})
    controls |= {k: repeat(control, name, runs, rng) for k, (name, control) in CONTROLS.items()}
    _report("control", {"failed": controls})

    results["certify_losses"] = losses
    failed = [f"{w}: {k}" for w, each in results.items() for k, v in each.items() if flagged(v)]
    missed = [name for name, failures in controls.items() if not flagged(failures)]
    print(f"\nFlagged: {'; '.join(failed) or 'none'}. Missed: {'; '.join(missed) or 'none'}.")
    return int(bool(failed or missed))


if __name__ == "__main__":
    sys.exit(main())
