"""
Report on groups and subgroups
==============================

A model restores lost pixels in scans of digits. The pixels of one scan are not independent, so a
scan is a group, as a patient would be. Its digit is its subgroup, as a hospital would be.
"""

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sk_pacbayes import Certificate, CertificateDisplay, CertifiedClassifier
from sk_pacbayes.metrics import Recall, Specificity

digits = load_digits()
windows = sliding_window_view(digits.images, (5, 5), axis=(1, 2)).reshape(-1, 25)
X = np.delete(windows, 12, axis=1)  # all but the centre
y = np.where(windows[:, 12] > 8, "ink", "paper")
scan = np.arange(len(y)) // 16

metrics = [Recall("ink"), Specificity("ink")]
clf = CertifiedClassifier(LinearDiscriminantAnalysis(), metrics=metrics, random_state=0)
clf.fit(X, y, groups=scan, by=digits.target[scan])

CertificateDisplay.from_estimator(clf)
plt.show()

# %%
# The reader needs only the JSON to recheck the arithmetic.
sent = clf.certificate_.annotate({"model": "pixel restorer v1"}).to_json()

received = Certificate.from_json(sent)
received.verify()
print(received)
