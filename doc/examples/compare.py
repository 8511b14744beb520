"""
Compare bounds and posteriors
=============================

One forest on one split of the digits, weighed and bounded in twelve ways. They share ``delta``, so
all hold at once. :doc:`/choosing` says what to expect on other data.
"""

import math

import matplotlib.pyplot as plt
from matplotlib.ticker import PercentFormatter
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

X, y = load_digits(return_X_y=True)
choices = [
    (PACBayesMajorityVote, "binomial", "auto"),
    (PACBayesMajorityVote, "occam", "auto"),
    (PACBayesMajorityVote, "c-bound", "auto"),
    (PACBayesMajorityVote, "chebyshev", "auto"),
    (PACBayesMajorityVote, "tandem", "auto"),
    (PACBayesMajorityVote, "first-order", "auto"),
    (GibbsClassifier, "kl", "prior"),
    (GibbsClassifier, "kl", "conditioned"),
    (GibbsClassifier, "kl", "tempered"),
    (GibbsClassifier, "catoni", "tempered"),
    (GibbsClassifier, "mcallester", "tempered"),
    (GibbsClassifier, "hoeffding", "tempered"),
]
delta = 0.05 / len(choices)

names, observed, bounds = [], [], []
for family, method, posterior in choices:
    # The same seed gives each the same split and the same trees.
    forest = RandomForestClassifier(50)
    clf = family(forest, method=method, posterior=posterior, delta=delta, random_state=0)
    certificate = clf.fit(X, y).certificate_
    names.append(f"{certificate.predictor}: {method}, {posterior}")
    observed.append(certificate.empirical_risk)
    bounds.append(math.ceil(1000 * certificate.bound) / 1000)  # a bound is rounded up

figure, ax = plt.subplots(layout="constrained")
bars = ax.barh(names, bounds, color="lightsteelblue", label="bound")
ax.bar_label(bars, fmt="{:.1%}", padding=3)
ax.scatter(observed, names, color="black", label="observed")
ax.set(xlabel="error rate", xlim=(0, 1.15 * max(bounds)))
ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
ax.invert_yaxis()
ax.legend()
plt.show()
