"""Certify a classifier on the Wisconsin breast cancer data, and print the statement.

``python doc/examples/demo.py doc/certificate.png`` also draws the README's picture.
"""

import sys

from sklearn.datasets import load_breast_cancer

from sk_pacbayes import CertificateDisplay, PACBayesMajorityVote

data = load_breast_cancer()
clf = PACBayesMajorityVote(random_state=0).fit(data.data, data.target_names[data.target])
print(clf.certificate_)

if len(sys.argv) > 1:  # only this needs matplotlib
    CertificateDisplay.from_estimator(clf).figure_.savefig(sys.argv[1], dpi=110)
