"""Certify a classifier on the Wisconsin breast cancer data, and print the statement."""

from sklearn.datasets import load_breast_cancer

from sk_pacbayes import PACBayesMajorityVote

data = load_breast_cancer()
clf = PACBayesMajorityVote(random_state=0).fit(data.data, data.target_names[data.target])
print(clf.certificate_)
