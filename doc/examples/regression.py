"""
Bound a regressor's errors
==========================

How far off is a forecast of diabetes' progression? The first metric gives ``bound_``.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sk_pacbayes import CertifiedRegressor
from sk_pacbayes.metrics import ErrorQuantile, MeanAbsoluteError, Within

X, y = load_diabetes(return_X_y=True, scaled=False)

# The cap and the tolerance are in the units of y, and are fixed before any error is seen.
metrics = [ErrorQuantile(0.9), MeanAbsoluteError(cap=200), Within(50)]
reg = CertifiedRegressor(RidgeCV(), metrics=metrics, random_state=0)
pipe = make_pipeline(StandardScaler(), reg).fit(X, y)
print(reg.certificate_)

held = reg.holdout_indices_
forecast = pipe.predict(X[held])
ends = np.array([forecast.min(), forecast.max()])
band = f"±{np.ceil(reg.bound_):.0f} holds at least 90% of new rows"

figure, ax = plt.subplots(layout="constrained")
ax.fill_between(ends, ends - reg.bound_, ends + reg.bound_, alpha=0.2, label=band)
ax.scatter(forecast, y[held], s=12, label="certifying rows")
ax.set(xlabel="forecast", ylabel="progression after a year")
ax.legend(loc="upper left")
plt.show()
