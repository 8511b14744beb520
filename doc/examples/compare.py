"""Compare bounds and posteriors on one forest, for handwritten digits."""

import math

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from sk_pacbayes import GibbsClassifier, PACBayesMajorityVote

X, y = load_digits(return_X_y=True)
CHOICES = [
    (PACBayesMajorityVote, "binomial", "c-bound"),
    (PACBayesMajorityVote, "binomial", "prior"),
    (PACBayesMajorityVote, "c-bound", "auto"),
    (PACBayesMajorityVote, "chebyshev", "auto"),
    (PACBayesMajorityVote, "tandem", "auto"),
    (PACBayesMajorityVote, "first-order", "auto"),
    (GibbsClassifier, "kl", "prior"),
    (GibbsClassifier, "kl", "tempered"),
    (GibbsClassifier, "kl", "conditioned"),
    (GibbsClassifier, "mcallester", "tempered"),
    (GibbsClassifier, "catoni", "tempered"),
    (GibbsClassifier, "hoeffding", "tempered"),
    (GibbsClassifier, "occam", "tempered"),
    (GibbsClassifier, "localized", "tempered"),
]
delta = 0.05 / len(CHOICES)  # so that all rows hold at once

print(f"{'predictor':<10}{'method':<13}{'posterior':<12}{'observed':>9}{'at most':>9}")
for family, method, posterior in CHOICES:
    # The same seed gives each the same split and the same trees.
    forest = RandomForestClassifier(50)
    clf = family(forest, method=method, posterior=posterior, delta=delta, random_state=0)
    certificate = clf.fit(X, y).certificate_
    bound = math.ceil(1000 * certificate.bound) / 1000  # a bound is rounded up
    print(
        f"{certificate.predictor:<10}{method:<13}{posterior:<12}"
        f"{certificate.empirical_risk:>9.1%}{bound:>9.1%}"
    )
print("\nWith 95% confidence, all of these bounds hold at once.")
