"""Tune a pipeline on handwritten digits, and pay for the search."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from sk_pacbayes import PACBayesMajorityVote, bound_scorer, certificate_of

X, y = load_digits(return_X_y=True)

# The pipeline stands inside the classifier, so that PCA is fitted on training rows only.
pipeline = Pipeline([("pca", PCA()), ("trees", ExtraTreesClassifier(50))])
grid = {
    "estimator__pca__n_components": [5, 15, 30],
    "estimator__trees__min_samples_leaf": [1, 5],
}
clf = PACBayesMajorityVote(pipeline, random_state=0)
search = GridSearchCV(clf, grid, scoring=bound_scorer, cv=2).fit(X, y)

print(f"Chosen: {search.best_params_}")
print(f"Its own bound_ ignores the search and is not proved: {search.best_estimator_.bound_:.4f}\n")
print(certificate_of(search))
