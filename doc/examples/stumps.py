"""
A vote of decision stumps
=========================

Papers on PAC-Bayes bounds often compare majority votes of decision stumps. This builds the vote of
the README's comparison, on generated data: ten thresholds on each column, in both directions, under
a uniform prior. No stump is trained, so the same rows both choose the weights and certify them.
``benchmarks/counted.py paper`` does the same on the data sets of the published figures.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk_pacbayes import certify_votes

rng = np.random.default_rng(0)


def draw_rows(n_rows):
    """Six columns from 0 to 1. The class depends on the first three, and on some noise."""
    X = rng.random((n_rows, 6))
    score = 3 * X[:, 0] + X[:, 1] + X[:, 2] + rng.normal(scale=0.1, size=n_rows)
    return X, (score > 2.5).astype(int)


# The voters must not depend on the rows that certify them. So the thresholds come from the range
# that the columns are known to have, and not from the smallest and largest values in X.
thresholds = np.linspace(0, 1, 12)[1:-1]


def stump_votes(X):
    """Each stump's label for each row. The second half of the stumps are the first, reversed."""
    above = (X[:, :, None] > thresholds).reshape(len(X), -1)
    return np.hstack([above, ~above]).astype(int)


# %%
# ``certify_votes`` finds the weights that minimise a bound. Its default, ``"occam"``, gives a few
# stumps whole-number weights and bounds the vote's own errors. The other methods allow any weights,
# but see only the errors of single stumps and of pairs. Each is a 95% statement of its own, so
# choose the method before you look.
X, y = draw_rows(3000)
X_new, y_new = draw_rows(20_000)
stump_is_wrong = stump_votes(X_new) != y_new[:, None]

methods = ["occam", "c-bound", "tandem", "first-order"]
certificates = [certify_votes(stump_votes(X), y, method=method) for method in methods]
bounds = [certificate.bound for certificate in certificates]
# A vote is wrong where the wrong stumps hold half of the weight or more.
errors = [np.mean(stump_is_wrong @ each.weights > 0.5 - 1e-9) for each in certificates]
print(certificates[0])

# %%
figure, ax = plt.subplots(layout="constrained")
ax.bar(methods, bounds, color="lightsteelblue", label="bound")
ax.plot(methods, errors, "o", color="black", label="error on 20,000 new rows")
ax.set(ylabel="error rate of the vote", title="120 stumps, weighted and certified on 3,000 rows")
ax.legend()
plt.show()
