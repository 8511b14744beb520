"""
Bound the gap between subgroups
===============================

A model screens for a disease at three sites. One of them has an older scanner, on which the disease
shows less clearly. Are the sick found as often at each site, and are people flagged as often?
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from sk_pacbayes import CertificateDisplay, CertifiedClassifier
from sk_pacbayes.metrics import Gap, Recall, SelectionRate

rng = np.random.default_rng(0)
site = pd.Series(rng.choice(["east", "north", "south"], 30_000), name="site")
is_sick = rng.random(site.size) < 0.3
contrast = np.where(site == "south", 1.1, 1.6)
X = rng.normal(size=(site.size, 2)) + (contrast * is_sick)[:, None]
y = np.where(is_sick, "sick", "well")

equal_opportunity = Gap(Recall("sick"))
parity = Gap(SelectionRate("sick"))
clf = CertifiedClassifier(LogisticRegression(), metrics=[equal_opportunity, parity], random_state=0)
clf.fit(X, y, by=site)

# An interval's upper end limits the gap, and a lower end above 0 proves that there is one.
certificate = clf.certificate_.two_sided()
CertificateDisplay.from_estimator(certificate)
plt.show()

# %%
# The statement names the two sites that are farthest apart, and has each site's own figures.
print(certificate)
