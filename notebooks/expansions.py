# %% [markdown]
# # Two results from the study, worked through
#
# The Fisher expansion says that a maximum likelihood estimate is its score, suitably scaled, plus
# a remainder of second order. The Wilks expansion says the same of the likelihood ratio. This
# notebook uses the study's own experiments to look at one constant that fails, and at one limit
# law that is easy to misread.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

from calming.report import style
from calming.study.evaluate import run_scenario
from calming.study.scenario import Scenario

plt.rcParams.update(style.STYLE | {"figure.dpi": 150})

# %% [markdown]
# ## A Bernoulli sample breaks the constant 3/4
#
# Write $u = \tilde\upsilon - \upsilon^*$ for the error, $s = F^{-1}\nabla\zeta$ for its leading
# term and $a = \|Ds\|$. Theorem 2.4 states that if $\kappa^2\tau_3 r_D < 4/9$, then on the event
# $a \le r_D$
#
# $$\|D^{-1}F(u - s)\| \le \tfrac34\,\tau_3\,a^2 .$$
#
# Take $n = 60$ tosses with success probability $1/4$, the logit as parameter, and $D^2 = F$.
# A scenario without replicates enumerates all 61 outcomes, so nothing here is random.

# %%
n, chance = 60, 1 / 4
logit = np.log(chance / (1 - chance))
tosses = Scenario(
    name="tosses",
    experiment="glm.Glm",
    claims=["thm-2.4"],
    settings={"family": "bernoulli", "design": "groups", "coefficients": [logit], "n": n},
)
rows = pd.DataFrame(run_scenario(tosses).rows)
rows[["part", "form", "verdict", "left", "right", "violations"]].round(3)

# %% [markdown]
# A refutation counts only inside the theorem's hypotheses. The study computed them:

# %%
pd.DataFrame(rows.hypotheses[0])[["text", "upper", "limit", "met"]].round(3)

# %% [markdown]
# This model needs no solver, so the result can be checked with a few lines of NumPy. With $k$
# successes the estimate is $\log\{k/(n-k)\}$, and $\tau_3$ is the largest third derivative of the
# log-likelihood on the ball $\|Du\| \le 3r_D/2$, in units of $D$.

# %%
x = 2
root = np.sqrt(n * chance * (1 - chance))
radius = np.sqrt(1 + 2 * np.sqrt(x) + 2 * x)
mean = stats.logistic.cdf(logit + np.linspace(-1.5, 1.5, 10_001) * radius / root)
tau3 = np.abs(n * mean * (1 - mean) * (1 - 2 * mean)).max() / root**3

successes = np.arange(1, n)
successes = successes[np.abs(successes - n * chance) <= radius * root]
score = (successes - n * chance) / root
remainder = np.abs(root * (np.log(successes / (n - successes)) - logit) - score)
outcomes = pd.DataFrame(
    {
        "probability": stats.binom.pmf(successes, n, chance),
        "remainder": remainder,
        "printed bound": 3 / 4 * tau3 * score**2,
        "corrected bound": 9 / 8 * tau3 * score**2,
    },
    index=pd.Index(successes, name="successes"),
)
np.testing.assert_allclose(outcomes.iloc[0, 1:3], [rows.left[0], rows.right[0]], rtol=1e-4)
outcomes[outcomes.remainder > outcomes["printed bound"]].round(4)

# %%
_, axes = plt.subplots(figsize=(4.5, 2.6), layout="constrained")
for index, column in enumerate(["remainder", "printed bound", "corrected bound"]):
    look = {"linestyle": ""} if index == 0 else {"marker": "", "linestyle": ["--", "-"][index - 1]}
    style.series(axes, successes, outcomes[column], index=index, label=column, **look)
axes.set(xlabel="successes in 60 tosses", ylabel="standard errors", xticks=successes[::3])
axes.legend()
plt.show()

# %% [markdown]
# The rare samples with few successes lie above the printed bound and below the one with $9/8$.
# The form of the theorem is right, and only its constant has to change.
#
# ## The law of the calmed Wilks statistic
#
# Calming replaces least squares by
#
# $$\mathcal L(\theta, \eta) = -\tfrac12\|Z - \eta\|^2 - \tfrac12\|M(\theta) - \eta\|^2 ,$$
#
# whose maximum over $\eta$ is $-\|Z - M(\theta)\|^2/4$: half of the usual log-likelihood. So twice
# the excess of this profile tends to $(\sigma^2/2)\,\chi^2_p$, and not to $\sigma^2\chi^2_p$.
# We simulate the curve $2e^{-x}$ at 30 points, each observed 10 times, where $p = 2$.

# %%
sigma = 0.25
decay = Scenario(
    name="decay",
    experiment="regression.Regression",
    claims=["thm-4.2"],
    settings={"function": "decay", "theta": [2, 1], "points": 30, "n": 300, "sigma": sigma},
    replicates=10_000,
    tile=2_000,
)
evidence = run_scenario(decay)
measured = pd.DataFrame(evidence.rows).query("verdict == 'measured'")
measured[["part", "value", "lower", "upper", "target"]].round(3)

# %%
law = pd.DataFrame(evidence.tables["wilks-qq"])
_, axes = plt.subplots(figsize=(4.5, 2.6), layout="constrained")
ends = law.lower, law.upper
style.series(axes, law.theoretical, law.observed, ends, linestyle="", label="simulated")
axes.plot(law.theoretical, law.theoretical, color=style.BLACK, label="(σ²/2) χ²(2)")
axes.plot(law.theoretical, 2 * law.theoretical, "--", color=style.RED, label="σ² χ²(2)")
axes.set(xlabel="quantile of (σ²/2) χ²(2)", ylabel="quantile of the statistic")
axes.legend()
plt.show()

# %% [markdown]
# A set $\{\theta : 2\mathbb L(\tilde\theta) - 2\mathbb L(\theta) \le c\}$ therefore needs half of
# the usual critical value. With the whole of it, a nominal 95% set would in the limit cover:

# %%
print(f"{stats.chi2.cdf(2 * stats.chi2.ppf(0.95, 2), 2):.2%}")

# %% [markdown]
# At this sample size the finite-sample theorem does not yet apply, although its limit law is
# already accurate. The hypotheses are sufficient, and far from necessary:

# %%
wilks = pd.DataFrame(evidence.rows).query("part == 'wilks'")
wilks[["form", "verdict", "reason"]]
