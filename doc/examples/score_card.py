"""
A score card with a proved error rate
=====================================

A counted vote picks a few of many decision stumps, and gives each a whole number of ballots. The
result can be added up by hand. The bound pays for the choice, so the rows that pick the rules also
certify them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes import PACBayesMajorityVote

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]

# A quarter of the rows places a threshold on one random column for each of 60 stumps.
stumps = RandomForestClassifier(60, max_depth=1, max_features=1)
clf = PACBayesMajorityVote(stumps, method="occam", voting="hard", holdout=0.75, random_state=0)
clf.fit(X, y)

# %%
# Each ballot is a point. A tie would go to the first class, which is "benign".
ballots = np.array(clf.certificate_.ballots)
rules, points = [], []
for position in np.flatnonzero(ballots):
    tree = clf.estimators_[position].tree_
    below, above = clf.classes_[tree.value[1:, 0].argmax(axis=1)]
    side = "≤" if below == "malignant" else ">"
    rule = f"{data.feature_names[tree.feature[0]]} {side} {tree.threshold[0]:.4g}"
    rules.append(rule if below != above else f"always {below}")
    points.append(ballots[position])

verdict = f"Malignant at {ballots.sum() // 2 + 1} points or more"
for rule, count in zip(rules, points, strict=True):
    print(f"{rule:36} +{count}")
print(f"{verdict}\n")
print(clf.certificate_)

# %%
# The scores of the certifying rows, by their true class.
held = clf.holdout_indices_
scores = (clf.predict_votes(X[held]) == "malignant") @ ballots
figure, ax = plt.subplots(layout="constrained")
by_class = [scores[y[held] == label] for label in clf.classes_]
ax.hist(by_class, bins=np.arange(ballots.sum() + 2) - 0.5, label=list(clf.classes_))
ax.axvline(ballots.sum() // 2 + 0.5, color="black", linestyle="--", label=verdict)
ax.set(xlabel="points", ylabel="certifying rows", xticks=range(ballots.sum() + 1))
ax.set_title(
    f"{len(rules)} rules, with an error rate of at most {np.ceil(1000 * clf.bound_) / 10}%"
)
ax.legend()
plt.show()
