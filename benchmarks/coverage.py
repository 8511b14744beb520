"""Count how often a bound is below the truth, on distributions where the truth is known.

    python benchmarks/coverage.py [--runs 192] [--each]

Each run draws new rows and repeats the whole of ``fit``. A world has finitely many kinds of row, so
the true error rate of the fitted classifier is an exact sum. The runs of a method take its valid
combinations of posterior, prior, voting and hold-out in turn. The exit status is 1 if a count is
too high to be chance, or if a procedure that leaks on purpose goes unnoticed.

A PAC-Bayes bound is seldom near the truth, so a mistake in it would seldom show. Two more worlds
remove that slack: in one the KL term is all that keeps a bound true, and in the other the rows are
so many that a bound is within a tenth of its limit.

It ends by running ``claims_coverage.py``, which does the same for every metric.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from sk_pacbayes._certificate.validity import valid_combinations

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.simulated_votes import (
    CONTROLS,
    DELTA,
    FEW_ROWS,
    FEW_ROWS_DELTA,
    KL_METHODS,
    MANY_ROWS,
    METHODS,
    STATEMENTS,
    WORLDS,
    Run,
    flagged,
    overfitted,
    plain,
    run,
    trials,
    violations,
)


def _report(title: str, rows: dict[str, list[Run]], delta: float = DELTA) -> None:
    print(f"\n| {title} | runs | {' | '.join(STATEMENTS)} | mean slack | flagged |")
    print("|---" * (len(STATEMENTS) + 4) + "|")
    for name, runs in rows.items():
        counts = (violations(runs, statement) for statement in STATEMENTS)
        shares = " | ".join(f"{failed / made:.2%}" if made else "–" for failed, made in counts)
        slack = np.mean([each.slack for each in runs])
        verdict = "yes" if flagged(runs, delta) else "no"
        print(f"| {name} | {len(runs)} | {shares} | {slack:.3f} | {verdict} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=192, help="for each method in each world")
    parser.add_argument("--each", action="store_true", help="print every combination too")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    rng = np.random.default_rng(options.seed)
    print(f"The share of runs in which each statement failed. δ = {DELTA:.0%} is allowed.")

    by_case, by_combination, by_method = (defaultdict(list) for _ in range(3))
    for (name, world), method in product(WORLDS.items(), METHODS):
        for combination, result in trials(world, method, options.runs, rng):
            by_case[f"{name}, {method}"].append(result)
            by_combination[", ".join(combination)].append(result)
            by_method[method].append(result)
    controls = {
        name: [run(procedure, WORLDS[world], rng) for _ in range(options.runs)]
        for name, (world, procedure) in CONTROLS.items()
    }
    # A mistake would fail in most runs of these, so a few runs are enough.
    overfits = {
        f"few rows, {method}": [run(overfitted(method), FEW_ROWS, rng) for _ in range(12)]
        for method in KL_METHODS
    }
    for method in METHODS:
        by_case[f"many rows, {method}"] = [run(plain(method), MANY_ROWS, rng) for _ in range(12)]
    _report("world, method", by_case)
    _report(f"overfitted weights, δ = {FEW_ROWS_DELTA:.0%}", overfits, FEW_ROWS_DELTA)
    if options.each:
        _report(
            "predictor, method, posterior, prior, voting, hold-out",
            dict(sorted(by_combination.items())),
        )
    _report("method", by_method)
    _report("leak", controls)

    tables = (by_case, by_combination, by_method)
    failed = [name for table in tables for name, runs in table.items() if flagged(runs)]
    failed += [name for name, runs in overfits.items() if flagged(runs, FEW_ROWS_DELTA)]
    missed = [name for name, runs in controls.items() if not flagged(runs)]
    print(f"\n{len(by_combination)} of {len(valid_combinations())} valid combinations were run.")
    print(f"Flagged: {'; '.join(failed) or 'none'}. Leaks missed: {'; '.join(missed) or 'none'}.")
    return int(bool(failed or missed))


if __name__ == "__main__":
    import claims_coverage

    sys.exit(main() | claims_coverage.main([]))
