"""
Monitor, retrain and compare
============================

A monitor holds a model to a promise of 10% error, and may be read after every row. After 400 scans
in use, we simulate a faulty scanner that loses two columns of pixels.
"""

import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.utils import shuffle

from sk_pacbayes import Monitor, MonitorDisplay, PACBayesMajorityVote, certify_comparison

X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
past = slice(0, 600)
in_use = slice(600, 1500)
faulty = slice(1000, 1500)
newest = slice(1500, None)
X.reshape(-1, 8, 8)[faulty.start :, :, 3:5] = 0

old = PACBayesMajorityVote(random_state=0).fit(X[past], y[past])
monitor = Monitor(promise=0.1).update(y[in_use], old.predict(X[in_use]))
print(f"Alarm at scan {monitor.alarm_at}")

MonitorDisplay.from_monitor(monitor)
plt.show()

# %%
# Retrain on the faulty scans, and compare on rows that neither model saw.
new = clone(old).fit(X[faulty], y[faulty])
print(certify_comparison(new, old, X[newest], y[newest]))
