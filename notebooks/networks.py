# %% [markdown]
# # Three variants of the calmed network
#
# A network with one hidden layer predicts $\sigma(WX)^\top\beta$. Calming makes the hidden features
# $\mathbb{X}$ and the response $z$ parameters of their own, and minimises
#
# $$\|Y - z\|^2 + \|z - \mathbb{X}^\top\beta\|^2 + \lambda^*\|\mathbb{X} - \sigma(WX)\|^2$$
#
# plus a ridge on each of $W$, $\beta$, $\mathbb{X}$ and $z$. The three variants differ only in the
# last two ridges, and in where the ridges are centred. We fit each to data from a known *teacher*.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from calming.experiments.network_teachers import inputs, matched, teacher
from calming.models.network_objective import Penalties, calmed, structural_point
from calming.report import style
from calming.solvers.network_fit import NetworkFit, highest, network_refitter
from calming.theory.deviation import simple_radius
from calming.theory.network_geometry import Geometry

plt.rcParams.update(style.STYLE | {"figure.dpi": 150})

rng = np.random.default_rng(0)
network, truth = teacher("four-neurons")
n, sigma = 400, 0.02
rows = inputs(rng, n, network.inputs)
starts = [network.random(rng) for _ in range(6)]

free = calmed(network, rows, Penalties(weights=1e-4, structure=1000))
signal = structural_point(truth, free).response
y, second_sample = signal + rng.normal(0, sigma, (2, n))


def fit(problem, data):
    """The best maximum from six random starts."""
    return highest(NetworkFit(data, problem).from_each(starts, noise=sigma, max_steps=150))


def neurons(theta):
    (weights,), beta = network.split(matched(network, theta, truth))
    return pd.DataFrame(weights, columns=["w1", "w2", "w3"]).assign(beta=beta).round(2)


neurons(truth)

# %% [markdown]
# ## `printed`: the paper's ridges
#
# Theorem 4.4 asks for $\lambda_z \ge 3$ and $\lambda_x \ge 4 + 3b_0^2/2$, which is 10 for
# $b_0 = 2$. The ridge on $\mathbb{X}$ is a sum over all observations, so more data do not outweigh
# it. It prefers small features, and the neurons collapse.

# %%
printed = calmed(network, rows, Penalties.printed(radius=2))
fits = {"printed": fit(printed, y)}
neurons(fits["printed"].estimate)

# %% [markdown]
# ## `free`: no ridge on the features or the response
#
# What is left is the sum of squares divided by $2 + \|\beta\|^2/\lambda^*$. With a large
# $\lambda^*$ this is penalised least squares.

# %%
fits["free"] = fit(free, y)
neurons(fits["free"].estimate)

# %% [markdown]
# With the paper's $\lambda^* = 1$, a larger $\beta$ discounts every residual. The network still
# predicts, but its weights drift.

# %%
loose = calmed(network, rows, Penalties(weights=1e-4, structure=1))
drifted = NetworkFit(y, loose).maximise(fits["free"].estimate, noise=sigma)
neurons(drifted.estimate)

# %% [markdown]
# ## `anchored`: the paper's ridges, centred at a pilot fit
#
# Moving the centre of a ridge leaves the curvature as it is, and keeps the fit near the manifold
# $\mathbb{X} = \sigma(WX)$, where the paper's lemmas apply. The pilot is a free fit to a second
# sample.

# %%
pilot = fit(free, second_sample).estimate
anchored = calmed(network, rows, Penalties.printed(radius=2), anchor=pilot)
fits["anchored"] = fit(anchored, y)
problems = {"printed": printed, "free": free, "anchored": anchored}

figure, panels = plt.subplots(1, 3, figsize=(6.5, 2.2), sharey=True, layout="constrained")
for axes, (name, solution) in zip(panels, fits.items(), strict=True):
    output = structural_point(solution.estimate, free).response
    axes.plot(signal, output, ".", markersize=2)
    axes.axline((0, 0), slope=1, color=style.BLACK, linestyle="--", linewidth=0.7)
    axes.set(title=name, xlabel="teacher's output")
panels[0].set_ylabel("fitted network's output")
plt.show()

# %% [markdown]
# ## What varies, and around what
#
# Theorem 4.4 describes the estimate around $\upsilon^*$, the fit to noiseless data. We refit each
# variant to 200 new samples, and set the spread of $W$ beside the distance from $\upsilon^*$ to the
# teacher. Only for `free` is the spread the larger, so only its error bars speak of the teacher.

# %%
samples = signal + rng.normal(0, sigma, (200, n))
size, summary = network.hidden_size, {}
for name, problem in problems.items():
    centre = NetworkFit(signal, problem).maximise(fits[name].estimate, noise=sigma).estimate
    refits = network_refitter(centre, signal, problem, noise=sigma)(samples)
    summary[name] = {
        "converged": refits.converged.mean(),
        "spread of W": np.linalg.norm((refits.estimate - centre)[:, :size], axis=1).mean(),
        "W* from the teacher": np.linalg.norm((matched(network, centre, truth) - truth)[:size]),
    }
pd.DataFrame(summary).T.map("{:.2g}".format)

# %% [markdown]
# ## Does the theorem apply?
#
# It needs $\tau_3 r_D \le 4/9$. Here $\tau_3$ falls like $n^{-1/2}$. Without a smoother $r_D$ grows
# like $\sqrt n$, so more data never help. The tangent smoother at the anchor has $q = 16$ rows. It
# leaves $\tau_3$ as it is, and keeps $r_D$ fixed.

# %%
geometry = Geometry(anchored.anchor, anchored, radius=2)
radii = {q: simple_radius(np.full(q, sigma**2), x=3) for q in (n, 16)}
pd.DataFrame(
    {"q": q, "τ₃": geometry.tau3, "r_D": radius, "τ₃r_D": geometry.tau3 * radius}
    for q, radius in radii.items()
).round(3)
