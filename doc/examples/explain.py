"""
Explain a certified vote with SHAP
==================================

Which measurements move the vote toward the first of three wine cultivars? Hand SHAP the vote's own
``predict_proba``, so that it explains the model that the bound is about. The explanation itself is
not certified.
"""

import matplotlib.pyplot as plt
import shap
from sklearn.datasets import load_wine

from sk_pacbayes import PACBayesMajorityVote

X, y = load_wine(return_X_y=True, as_frame=True)
X = X[["alcohol", "malic_acid", "magnesium", "flavanoids", "color_intensity", "hue", "proline"]]
clf = PACBayesMajorityVote("forest", random_state=0).fit(X, y)
print(clf.certificate_)

background = X.sample(20, random_state=0)
explainer = shap.KernelExplainer(clf.predict_proba, background)
explanation = explainer(X.iloc[clf.holdout_indices_], silent=True)

shap.plots.beeswarm(explanation[:, :, 0], show=False)
plt.tight_layout()
plt.show()
