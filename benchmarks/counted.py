"""The counted vote, method="occam": its bounds beside published ones, its time and its memory.

paper   The table of Bastian, Leblanc, Germain, Habrard, Metzler, Morvant and Viallard, "On the
        Disintegration of the Stochastic Majority Vote", on the sets in DIR/stumps. The voters are
        stumps at ten thresholds inside each column's range, in both directions, under a uniform
        prior. As there, the range is that of the whole set, and is taken as known beforehand.
forest  The default forest under "occam", against the same under "binomial", on the sets in DIR.
scale   Time and peak memory on random votes, of which a tenth are better than chance.

For seeds 0, 1 and 2, a random fifth of the rows is kept for testing. Each figure is averaged over
the seeds; a ratio is the geometric mean of the ratios on the sets. Times are CPU time: set
OMP_NUM_THREADS=1, or threads that wait count too.
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from datasets import add_data_argument, load_sets
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes import CertificateWarning, PACBayesMajorityVote, certify_votes

SEEDS = (0, 1, 2)
# From Tables 3 and 4, in percent: the deterministic vote's bound and test error, and the same for
# the stochastic vote.
PUBLISHED = {
    "haberman": (51.45, 26.77, 42.17, 26.67),
    "tic-tac-toe": (45.58, 29.90, 42.74, 30.75),
    "svmguide1": (9.80, 5.43, 9.26, 5.08),
    "mushroom": (5.95, 1.93, 4.68, 1.34),
}


def report(title, value, target):
    print(f"{title:58}{value:7.3f}  target {target}: {'met' if value <= target else 'MISSED'}")


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return result, time.process_time() - start


def split(n_rows, seed):
    order = np.random.default_rng(seed).permutation(n_rows)
    return order[n_rows // 5 :], order[: n_rows // 5]


def stump_votes(X):
    thresholds = np.linspace(X.min(axis=0), X.max(axis=0), 12)[1:-1].T
    above = (X[:, :, None] > thresholds).reshape(len(X), -1)
    return np.hstack([above, ~above]).astype(np.int8)


def stump_figures(X, y, seed):
    """The bound and the test error in percent, the voters in use, and two times."""
    votes = stump_votes(X)
    given, test = split(len(y), seed)
    certificate, seconds = timed(certify_votes, votes[given], y[given])
    _, forest_seconds = timed(RandomForestClassifier(random_state=seed).fit, X[given], y[given])
    weights = np.array(certificate.weights)
    wrong = (votes[test] != y[test, None]) @ weights > 0.5 - 1e-9  # a tie is an error
    return 100 * certificate.bound, 100 * wrong.mean(), np.sum(weights > 0), seconds, forest_seconds


def paper(args):
    if args.data is None:
        raise SystemExit("The paper's table needs --data DIR, with its four sets in DIR/stumps.")
    sets = load_sets(args.data / "stumps")
    print("Bounds in percent, with test errors in brackets")
    print(f"{'':12}{'deterministic':>16}{'stochastic':>16}{'counted':>16}{'voters':>8}{'s':>7}")
    ratios, times = [], {}
    for name, published in PUBLISHED.items():
        X, labels = sets[name]
        y = np.unique(labels, return_inverse=True)[1]
        means = np.mean([stump_figures(X, y, seed) for seed in SEEDS], axis=0)
        bound, error, voters, seconds, forest_seconds = means
        pairs = (published[:2], published[2:], (bound, error))
        cells = "".join(f"{f'{pair[0]:.2f} ({pair[1]:.2f})':>16}" for pair in pairs)
        print(f"{name:12}{cells}{voters:8.1f}{seconds:7.2f}", flush=True)
        ratios.append((bound / published[0], bound / published[2]))
        times[name] = seconds / forest_seconds
    deterministic, stochastic = np.transpose(ratios)
    report("bound / the paper's deterministic vote", gmean(deterministic), 0.58)
    report("the same, on the worst set", deterministic.max(), 1)
    report("bound / the paper's stochastic vote", gmean(stochastic), 0.67)
    report("time for mushroom's 440 stumps / a plain forest's fit", times["mushroom"], 10)


def forest_bound(X, y, method, seed):
    given, _ = split(len(y), seed)
    vote = PACBayesMajorityVote("forest", method=method, random_state=seed)
    return vote.fit(X[given], y[given]).bound_


def forest(args):
    print(f"{'bound in percent':16}{'occam':>10}{'binomial':>10}")
    ratios = []
    for name, (X, y) in load_sets(args.data).items():
        counted = np.mean([forest_bound(X, y, "occam", seed) for seed in SEEDS])
        binomial = np.mean([forest_bound(X, y, "binomial", seed) for seed in SEEDS])
        print(f"{name:16}{100 * counted:10.2f}{100 * binomial:10.2f}", flush=True)
        ratios.append(counted / binomial)
    report("the default forest's bound, occam / binomial", gmean(ratios), 1.10)


def random_votes(n_rows, n_voters):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows, dtype=np.uint8)
    votes = rng.integers(100, size=(n_rows, n_voters), dtype=np.uint8)
    error_rates = np.where(np.arange(n_voters) % 10, 50, 40).astype(np.uint8)
    np.less(votes, error_rates, out=votes.view(bool))
    votes ^= y[:, None]
    return votes, y


def scale(args):
    print(f"{'rows':>10}{'voters':>8}{'bound':>8}{'s':>8}{'GB beyond the votes':>22}")
    small_rows = args.rows // 100
    sizes = [(small_rows, args.voters // 10), (10 * small_rows, args.voters // 10)]
    sizes += [(small_rows, args.voters), (10 * small_rows, args.voters), (args.rows, args.voters)]
    for n_rows, n_voters in sizes:
        votes, y = random_votes(n_rows, n_voters)
        tracemalloc.start()
        certificate, seconds = timed(certify_votes, votes, y)
        peak = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
        figures = f"{certificate.bound:8.4f}{seconds:8.1f}{peak:22.2f}"
        print(f"{n_rows:10,}{n_voters:8,}{figures}", flush=True)
    report("peak memory of the largest, in GB", peak, 1)


def main():
    parts = {"paper": paper, "forest": forest, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    add_data_argument(parser)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the most rows, for scale")
    parser.add_argument("--voters", type=int, default=1000, help="the most voters, for scale")
    args = parser.parse_args()
    warnings.simplefilter("ignore", CertificateWarning)
    parts[args.part](args)


if __name__ == "__main__":
    main()
