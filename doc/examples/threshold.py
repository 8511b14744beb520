"""
A threshold that meets a target
===============================

Catch at least 90% of malignant tumours, with as few false alarms as the proof allows.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sk_pacbayes import CertifiedThresholdClassifier, ThresholdDisplay
from sk_pacbayes.metrics import Recall, Specificity

data = load_breast_cancer()
X = data.data
y = data.target_names[data.target]

clf = CertifiedThresholdClassifier(
    LogisticRegression(),
    Recall("malignant"),
    target=0.9,
    metrics=[Specificity("malignant")],
    holdout=0.5,
    random_state=0,
)
pipe = make_pipeline(StandardScaler(), clf).fit(X, y)

print(f"Target met: {pipe[-1].target_met_}\n")
print(pipe[-1].certificate_)

ThresholdDisplay.from_estimator(pipe)
plt.show()
