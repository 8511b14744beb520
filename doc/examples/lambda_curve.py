"""
A PAC-Bayes bound against λ
===========================

The tempered posterior gives each voter a weight in proportion to ``exp(−λ·n·risk)``. A small λ
keeps the prior, whose risk is high. A large λ picks the best voters, and the KL divergence from the
prior grows. Where is the bound least? The functions of ``sk_pacbayes.bounds`` take arrays, so each
curve is one call.
"""

import matplotlib.pyplot as plt
import numpy as np

from sk_pacbayes import bounds
from sk_pacbayes.posteriors import tempered_posterior

# 200 simulated voters, whose true error rates are known, are each tried on 1,000 rows.
n = 1000
rng = np.random.default_rng(0)
true_risks = rng.uniform(0.1, 0.5, size=200)
observed_risks = rng.binomial(n, true_risks) / n
prior = np.full(200, 1 / 200)

lams = np.geomspace(0.001, 5, 60)
posteriors = np.array([tempered_posterior(observed_risks, n, lam=lam) for lam in lams])
risk = posteriors @ observed_risks
kl = [bounds.kl_divergence(posterior, prior) for posterior in posteriors]

# %%
# The kl bound and McAllester's hold for all posteriors at once, so their lowest point is a bound
# too. Catoni's and Hoeffding's have λ in their formula, and hold for one λ that was fixed before
# the rows were seen. To pick their lowest point as well, share δ among the values of λ.
shared_delta = 0.05 / len(lams)
curves = {
    "kl": bounds.kl_bound(risk, kl, n),
    "McAllester": bounds.mcallester_bound(risk, kl, n),
    "Catoni": bounds.catoni_bound(risk, kl, n, lam=lams, delta=shared_delta),
    "Hoeffding": bounds.hoeffding_bound(risk, kl, n, lam=lams, delta=shared_delta),
}
for name, curve in curves.items():
    print(f"{name:12}least at λ = {lams[curve.argmin()]:.2f}, where it is about {curve.min():.3f}")

# %%
# Each curve is a 95% statement of its own, so choose the formula before you look.
figure, ax = plt.subplots(layout="constrained")
for name, curve in curves.items():
    ax.plot(lams, curve, label=f"{name} bound")
ax.plot(lams, posteriors @ true_risks, color="black", label="true risk")
ax.plot(lams, risk, ":", color="black", label="observed risk")
ax.set(xscale="log", xlabel="λ", ylabel="error rate of the Gibbs classifier", ylim=(0, 0.5))
ax.legend(loc="lower left", ncols=3, fontsize="small")
plt.show()
