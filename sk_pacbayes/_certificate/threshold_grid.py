"""The thresholds that a search may test. Stored certificates are held to them, so they stay."""

import numpy as np
from scipy.special import expit

# Dense near 0 and 1, where boosting puts most of its scores.
CANDIDATES = np.r_[0, expit(np.sinh(np.linspace(-3.6, 3.6, 255)))]
