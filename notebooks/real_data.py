# %% [markdown]
# # Fit a curve, and learn whether to trust its intervals
#
# Two small data sets from Bates and Watts, *Nonlinear Regression Analysis and Its Applications*
# (1988), as they ship with R. In the first, estimate ± two standard errors is nearly right. In the
# second it misleads, and nothing in the standard errors says so.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import calming
from calming.report.style import STYLE

plt.rcParams.update(STYLE | {"figure.dpi": 150})

# %% [markdown]
# ## Enzyme kinetics
#
# Treloar (1974) measured the rate of an enzyme's reaction at six concentrations of its substrate,
# with and without the antibiotic puromycin. The Michaelis–Menten curve rises to a top rate $V$,
# and is half way there at the concentration $K$. We let the treatment shift both.

# %%
concentrations = [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1]
treated = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
untreated = [67, 51, 84, 86, 98, 115, 131, 124, 144, 158, 160]
puromycin = pd.DataFrame(
    {
        "conc": concentrations + concentrations[:-1],
        "rate": treated + untreated,
        "treated": [1] * len(treated) + [0] * len(untreated),
    }
)
enzyme = calming.fit(
    "rate ~ (V + dV*treated) * conc / (K + dK*treated + conc)",
    puromycin,
    start={"V": 150, "K": 0.1, "dV": 0, "dK": 0},
)
enzyme.summary()

# %% [markdown]
# The treatment raises the top rate, and the data are consistent with no change in $K$. The F tests
# of the two smaller models say the same, since a Wilks interval is the set of values that this
# test accepts.

# %%
pd.DataFrame([enzyme.test({"dV": 0}), enzyme.test({"dK": 0})], index=["dV = 0", "dK = 0"])

# %% [markdown]
# What rate should we expect from one more run, at a concentration of 0.4?

# %%
new = pd.DataFrame({"conc": 0.4, "treated": [0, 1]}, index=["untreated", "treated"])
enzyme.band(new, kind="observation").round(1)

# %% [markdown]
# ## Oxygen demand
#
# Marske (1967) measured the biochemical oxygen demand of a water sample on six days. The demand
# rises to a plateau, with a lifetime in days.

# %%
oxygen = pd.DataFrame({"day": [1, 2, 3, 4, 5, 7], "demand": [8.3, 10.3, 19.0, 16.0, 15.6, 19.8]})
demand = calming.fit(
    "demand ~ plateau * (1 - exp(-day/lifetime))", oxygen, start={"plateau": 20, "lifetime": 2}
)
pd.concat({method: demand.confint(method=method) for method in ("wilks", "wald")}, axis=1).round(2)

# %% [markdown]
# The Wald interval allows a negative lifetime, and rules out long ones that fit the data well.
# The lower panels show why: it replaces the profile of the likelihood by a symmetric V.

# %%
demand.plot()
plt.show()

# %% [markdown]
# Which of the two should we believe? `diagnose()` simulates data sets from the fitted curve, refits
# each, and counts how often each interval falls wholly below or above the truth. Both shares should
# be 2.5%.

# %%
demand.diagnose()

# %% [markdown]
# The condition of Theorem 4.1 is sufficient and far from necessary: it fails here by orders of
# magnitude, while the Wilks intervals hold up. That is why the advice comes from the simulation.
