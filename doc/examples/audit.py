"""
Audit a rare class with 500 labels
==================================

A model has flagged some of 50,000 rows, and there is money to label 500. A plain sample holds about
20 flagged rows. An audit draws five times as many, and weights them so that every figure is still
about the whole table. :doc:`/audit` says more.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from sk_pacbayes import Audit, certify_predictions
from sk_pacbayes.metrics import Precision, Recall

X, y = make_classification(55_000, n_redundant=0, weights=[0.96], class_sep=1.5, random_state=1)
model = QuadraticDiscriminantAnalysis().fit(X[:5000], y[:5000])
said = model.predict(X[5000:])
truth = y[5000:]  # in real life, a row's truth is only known once somebody has labelled it

metrics = {"precision": Precision(1), "recall": Recall(1)}
audit = Audit(said, n=500, random_state=0)
audited = audit.certify(truth[audit.rows], metrics=list(metrics.values()))
print(audited)

# %%
# The same money spent on a plain sample proves far less about precision.

rows = np.random.default_rng(0).integers(said.size, size=500)
plain = certify_predictions(truth[rows], said[rows], metrics=list(metrics.values()))

hits = np.sum(said & truth)
true_values = {"precision": hits / said.sum(), "recall": hits / truth.sum()}
figure, axes = plt.subplots(2, sharex=True, figsize=(6.4, 3.2), layout="constrained")
for ax, (name, metric) in zip(axes, metrics.items(), strict=True):
    ways = ["plain sample", "audit"]
    claims = [each.two_sided().claim(metric) for each in (plain, audited)]
    lows, highs = np.transpose([claim.interval for claim in claims])
    ax.barh(ways, highs - lows, left=lows, color="lightsteelblue", label="proved interval")
    ax.scatter([claim.observed for claim in claims], ways, color="black", label="observed")
    ax.axvline(true_values[name], color="darkorange", label="truth")
    ax.set(title=name, xlim=(0, 1))
axes[0].legend(loc="center left")
plt.show()
