# %% [markdown]
# # A network with intervals, and no tuning
#
# `NetworkRegressor` fits the `free` variant of the calmed network to a table. Here the table is
# the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004): ten measurements on 442
# patients, and the progress of the disease a year later. It is small and noisy, so a network
# could easily overfit it.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from calming import NetworkRegressor
from calming.report import style

plt.rcParams.update(style.STYLE | {"figure.dpi": 150})

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, X_new, y, y_new = train_test_split(X, y, random_state=0)
model = NetworkRegressor(progress=False).fit(X, y)

print(f"layers {model.hidden_layer_sizes_}, effective dimension {model.effective_dimension_:.1f}")

# %% [markdown]
# The network has about as many weights as there are rows. The evidence sets their ridges so that
# the data determine only a few: that number is the effective dimension.
#
# ## Intervals for new patients

# %%
predicted = model.predict(X_new)
lower, upper = model.predict_interval(X_new, level=0.9)
inside = (lower <= y_new) & (y_new <= upper)

_, axes = plt.subplots(figsize=(6, 2.8))
axes.vlines(predicted, lower, upper, color=style.SKY, linewidth=0.6, label="90% interval")
axes.plot(predicted[inside], y_new[inside], "o", color=style.BLUE, label="inside")
axes.plot(predicted[~inside], y_new[~inside], "s", color=style.RED, label="outside")
axes.set(xlabel="predicted progression", ylabel="observed progression")
axes.legend()
print(f"{inside.sum()} of {len(inside)} new patients lie inside their interval")

# %% [markdown]
# The interval for the mean is much narrower. Here the body mass index varies, and the other
# measurements stay at their medians. The band widens where patients are few.

# %%
typical = pd.DataFrame([X.median()] * 60).assign(bmi=np.linspace(18, 42, 60))

_, axes = plt.subplots(figsize=(6, 2.8))
bands = {"new patient": model.predict_interval(typical), "mean": model.mean_interval(typical)}
for (name, band), shade in zip(bands.items(), (0.15, 0.4), strict=True):
    axes.fill_between(typical.bmi, *band, color=style.BLUE, alpha=shade, lw=0, label=f"90%, {name}")
axes.plot(typical.bmi, model.predict(typical), color=style.BLACK)
axes.plot(X.bmi, np.zeros(len(X)), "|", color=style.GREY)
axes.set(xlabel="body mass index (kg/m²)", ylabel="progression")
_ = axes.legend(loc="upper left")

# %% [markdown]
# ## Has the network missed anything?
#
# The model check looks in the residuals for a trend, a shape or an interaction along each input.
# A small p-value would call for a wider network.

# %%
print(f"p = {model.check_model().pvalue:.2f}")

# %% [markdown]
# The evidence says whether a smaller one would do. Differences of a few units mean little.

# %%
model.compare_widths([1, 8, "auto"]).round(1)

# %% [markdown]
# ## Pruning
#
# Each p-value asks whether an input matters *given all the others*. The serum measurements s1 to
# s5 are strongly correlated, so each can look idle while the group is not. Pruning therefore
# removes one input at a time and tests again.

# %%
pruned = model.prune(alpha=0.05)
print(f"layers {pruned.hidden_layer_sizes_}, effective dimension {pruned.effective_dimension_:.1f}")
model.input_pvalues().to_frame().assign(kept=pruned.support_).round(4)

# %%
models = {"network": model, "pruned": pruned, "linear": LinearRegression().fit(X, y)}
errors = {name: np.sqrt(np.mean((m.predict(X_new) - y_new) ** 2)) for name, m in models.items()}
pd.Series(errors, name="RMSE on new patients").to_frame().round(1)

# %% [markdown]
# This table is nearly linear, and the network finds that out by itself. The manual's page on
# networks compares it with a tuned perceptron and gradient boosting on tables that are not, and
# gives the measured error rates of these tests.
