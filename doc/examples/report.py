"""Certify a model of the Wisconsin breast cancer data, for a report."""

import sys
from pathlib import Path

import joblib
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sk_pacbayes import Certificate, certify, holdout_size

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]

# Fix the target, the number of rows and the model before any result is seen.
TARGET = 0.08
n = holdout_size(expected_error=0.03, target=TARGET)
X_train, X_held, y_train, y_held = train_test_split(X, y, test_size=n, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)

certificate = certify(model, X_held, y_held)
print(certificate.to_markdown())
print(f"The target of {TARGET:.0%} is {'met' if certificate.bound <= TARGET else 'not met'}.")

# The report's reader needs only the JSON to recheck the arithmetic.
Certificate.from_json(certificate.to_json()).verify()

if len(sys.argv) > 1:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "certificate.md").write_text(certificate.to_markdown(), encoding="utf-8")
    (folder / "certificate.json").write_text(certificate.to_json())
    joblib.dump(model, folder / "model.joblib")
