"""Draw doc/certificate.png, or the file named, from the Wisconsin breast cancer data."""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer

from sk_pacbayes import CertificateDisplay, PACBayesMajorityVote

data = load_breast_cancer()
clf = PACBayesMajorityVote(random_state=0).fit(data.data, data.target_names[data.target])
file = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1] / "certificate.png"
CertificateDisplay.from_estimator(clf).figure_.savefig(file, dpi=110)
