"""
Tune a pipeline
===============

The classifier is the last step of an ordinary pipeline, inside an ordinary search. It has PCA
fitted again without the certifying rows, and the winner's bound pays for all three candidates.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sk_pacbayes import CertificateDisplay, PACBayesMajorityVote

X, y = load_digits(return_X_y=True)

pipe = make_pipeline(PCA(), PACBayesMajorityVote(n_voters=50, random_state=0))
search = GridSearchCV(pipe, {"pca__n_components": [5, 10, 20]}, cv=2).fit(X, y)

print(f"Chosen: {search.best_params_}\n")
print(search.best_estimator_[-1].certificate_)

CertificateDisplay.from_estimator(search)
plt.show()
