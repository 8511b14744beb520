"""Count how often a claim on a metric is false, on populations whose every figure is known.

    python benchmarks/claims_coverage.py [claims] [orders] [prevalence] [--runs 300]

A run draws units with replacement from a finite population, so each true figure is an exact sum.
It certifies each metric alone, all of them as one family, and the table of all by subgroup, with
bounds and with intervals. "orders" does so for rows that are ordered within their groups or sorted,
and "prevalence" for a class of 3% that is sampled one to four. The exit status is 1 if a count is
too high to be chance, or if a control that skips a price is missed.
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
    beyond_means,
    by_name,
    flagged,
    hypotheses,
    repeat,
    together,
)
from support.simulated_shares import claims as claims_by_class
from support.simulated_shares import families, repeat_by_class, targets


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


def claims(runs, rng):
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
    return results | {"certify_losses": losses}, controls


def orders(runs, rng):
    results = {}
    for name in ("common class, rows", "common class, groups", "regression, groups"):
        for order in ("ordered", "sorted") if "groups" in name else ("sorted",):
            results[f"{name}, {order}"] = by_name(repeat(beyond_means, name, runs, rng, order))
    _report("rows in order", results)
    return results, {}


def prevalence(runs, rng):
    results = {
        f"{n_classes} classes": by_name(repeat_by_class(claims_by_class, n_classes, runs, rng))
        for n_classes in (2, 3)
    }
    results["2 classes"] |= by_name(repeat_by_class(targets, 2, runs, rng))
    _report("sampled by class", results)
    untold = {}
    for procedure in (families, targets):
        untold |= by_name(repeat_by_class(procedure, 2, min(runs, 30), rng, tell=False))
    names = ("family metrics", "family subgroups", "target Precision")
    return results, {f"no prevalence: {name}": untold[name] for name in names}


def main(arguments=None):
    parts = {part.__name__: part for part in (claims, orders, prevalence)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--runs", type=int, default=300, help="in each population")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)!r}")
    runs = options.runs
    print(f"The share of {runs} runs in which each statement failed. δ = {DELTA:.0%} is allowed.")

    results = {}
    controls = {}
    for name in options.parts or parts:
        found, own_controls = parts[name](runs, np.random.default_rng(options.seed))
        results |= found
        controls |= own_controls
    if controls:
        _report("control", {"failed": controls})

    failed = [f"{w}: {k}" for w, each in results.items() for k, v in each.items() if flagged(v)]
    missed = [name for name, failures in controls.items() if not flagged(failures)]
    print(f"\nFlagged: {'; '.join(failed) or 'none'}. Missed: {'; '.join(missed) or 'none'}.")
    return int(bool(failed or missed))


if __name__ == "__main__":
    sys.exit(main())
