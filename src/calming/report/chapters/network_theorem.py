"""Sections of the network chapter: where Theorem 4.4 fails, where it applies, how loose it is."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from calming.report.blocks import Block, Inline, figure, heading, markup, paragraph, table
from calming.report.numbers import number, percent, span
from calming.report.results import Results
from calming.report.style import panel, reference, series
from calming.theory.rates import log_slope

LIMIT = 4 / 9
ACCURATE = 0.1
"""The largest share of the leading term that the remainder of an accurate expansion has."""


def _cells(results: Results, scenario: str, **equal: str) -> pd.DataFrame:
    cells = results.table("network-expansion", scenario=scenario, **equal)
    return cells.assign(share=cells.remainder / cells.leading).sort_values("n", kind="stable")


def from_n(cells: pd.DataFrame, good: pd.Series) -> Inline:
    """From which n of a sweep on something is always true."""
    later = cells.n[cells.n > cells.n[~good].max()] if not good.all() else cells.n
    if later.empty:
        return markup("at no $n$ up to #n", n=int(cells.n.max()))
    if good.all():
        return markup("already at $n = #n$, the least tried", n=int(later.min()))
    return markup("from $n = #n$", n=int(later.min()))


def restriction(results: Results) -> Iterator[Block]:
    cells = _cells(results, "network-restricted", setting="active")
    first = cells.iloc[0]
    place = {"claim": "thm-4.4", "scenario": "network-restricted", "form": "printed"}
    missed = results.where(**place, cell=first.cell, part="probability").iloc[0]
    yield heading("Theorem 4.4 on the paper's own estimator")
    yield paragraph(
        """For a one-neuron teacher with $n = #n$ and noise of deviation #deviation, the theorem's
        $tau_3 r_D$ is #condition, against its limit of $4\\/9$. Of #starts starts, #agreeing
        reach $v^*$ and none does better, and #contained of the fits lie in $Upsilon^compose$. At
        $v^*$, $norm(beta^*) = #length$ and the restriction is #state. The smallest eigenvalue of
        $cal(D)^(-1) cal(F) cal(D)^(-1)$ is #eigenvalue, where the proof needs 1. The bound (4.35)
        fails in #missed of the replicates, where the theorem allows #allowed (#see("E35")).""",
        n=int(first.n),
        deviation=first.sigma,
        condition=first.printed_tau3 * first.printed_radius,
        starts=int(first.starts),
        agreeing=int(first.agreeing_starts),
        contained=percent(first.contained, 0),
        length=first.output_norm,
        state="active" if first.on_boundary else "not active",
        eigenvalue=first.eigenvalue,
        missed=percent(missed.left),
        allowed=percent(missed.right),
    )
    if len(cells) < 2:
        return
    inactive = results.where(**place, cell="inactive,n=200", part="fisher").iloc[0]
    yield paragraph(
        """In fairness to the theorem, shrink the teacher's $beta$ until the restriction is idle.
        The verdict on the same bound is then "#verdict", and the remainder is at most #ratio
        times the bound.""",
        verdict=inactive.verdict,
        ratio=inactive.max_ratio,
    )
    axes = panel("n", "mean length in the metric 𝒟", log="xy", title="Active restriction")
    series(axes, cells.n, cells.leading, cells.leading_se, label="leading term")
    series(axes, cells.n, cells.remainder, cells.remainder_se, index=1, label="remainder")
    series(axes, cells.n, cells.printed_bound, index=2, label="bound (4.35)")
    caption = markup(
        "As $n$ grows the bound falls, and the remainder is #share of the leading term.",
        share=f"{percent(cells.share.min(), 0)} to {percent(cells.share.max(), 0)}",
    )
    yield figure("network-restriction", axes, caption)


def fork(results: Results) -> Iterator[Block]:
    near, far = (_cells(results, "network-fork", setting=name).iloc[0] for name in ("near", "far"))
    place = {"claim": "thm-4.4", "scenario": "network-fork"}
    printed = results.where(**place, cell=near.cell, form="printed").set_index("part")
    corrected = results.where(**place, cell=far.cell, form="corrected", part="fisher").iloc[0]
    yield heading("Is an idle restriction enough?", 3)
    yield paragraph(
        """Lemma 4.6 does not reach $v^*$, so nothing keeps $cal(F)$ from being nearly singular. We
        built such a case from one neuron and two inputs (#see("E35")). There
        $norm(beta^*) = #length$, the restriction is #state, and $tau_3 r_D = #condition$. The
        smallest eigenvalue of $cal(D)^(-1) cal(F) cal(D)^(-1)$ is #eigenvalue. The remainder
        reaches #ratio times the bound (4.35), which fails in #missed of the replicates, and the
        verdict is "#verdict". With a stronger signal the eigenvalue is #other, and the verdict on
        the corrected theorem is "#repaired".""",
        length=near.output_norm,
        state="active" if near.on_boundary else "not active",
        condition=near.printed_tau3 * near.printed_radius,
        eigenvalue=near.eigenvalue,
        ratio=printed.max_ratio["fisher"],
        missed=percent(printed.left["probability"]),
        verdict=printed.verdict["probability"],
        other=far.eigenvalue,
        repaired=corrected.verdict,
    )


def sample_size(results: Results) -> Iterator[Block]:
    settings = {"printed": _cells(results, "network-collapsed", setting="printed")}
    settings["printed"]["condition"] = settings["printed"].eval("printed_tau3 * printed_radius")
    for name in ("oracle", "pilot", "free"):
        settings[name] = _cells(results, "network-shallow", setting=name)
    printed, oracle, pilot, free = settings.values()
    last = pilot.iloc[-1]
    needed = last.n * (last.condition / LIMIT) ** 2
    yield heading("How large must n be, and how loose is the bound?")
    yield paragraph(
        """Take a teacher with four neurons and three inputs, and noise of deviation
        $sigma = #deviation$. A larger $n$ repeats the same inputs, with independent noise. For the
        printed estimator $N_1$ is #n1 as $n$ goes from #least to #most, and $tau_3 r_D$ is
        #printed_condition. The smallest eigenvalue of $cal(D)^(-1) cal(F) cal(D)^(-1)$ is
        #printed_eigenvalue.

        The corrected theorem applies to the oracle anchor #oracle, and to the pilot anchor, which
        needs no oracle, #pilot. There $kappa^2 tau_3 r_D = #factor sigma \\/ sqrt(n)$, so the
        threshold is near $n = #needed$, or $#scaled sigma^2$. The pilot's $v^*$ is off the
        manifold by #gap of its size. The free variant has $kappa^2$ near #stretch, and the theorem
        applies to it #free.

        At the largest $n$, the pilot's mean bound is #loose times its mean remainder, and #loose_w
        times the remainder in $W$. In practice the expansion is accurate, with a remainder below
        #accurate of the leading term, for the oracle anchor #oracle_good, for the pilot anchor
        #pilot_good, for the free variant #free_good, and for the printed estimator
        #printed_good.""",
        deviation=last.sigma,
        n1=span(printed.N1.min(), printed.N1.max()),
        least=int(printed.n.min()),
        most=int(printed.n.max()),
        printed_condition=span(printed.condition.min(), printed.condition.max()),
        printed_eigenvalue=span(printed.eigenvalue.min(), printed.eigenvalue.max()),
        oracle=from_n(oracle, oracle.applies),
        pilot=from_n(pilot, pilot.applies),
        free=from_n(free, free.applies),
        factor=last.condition * last.n**0.5 / last.sigma,
        needed=number(needed, 2),
        scaled=number(needed / last.sigma**2, 2),
        gap=span(pilot.gap.min(), pilot.gap.max()),
        stretch=number(1 / free.eigenvalue.iloc[-1], 2),
        loose=number(last.bound / last.remainder, 2),
        loose_w=number(last.bound / last.remainder_W, 2),
        accurate=percent(ACCURATE, 0),
        **{f"{name}_good": from_n(own, own.share <= ACCURATE) for name, own in settings.items()},
    )
    condition = panel("n", "κ²τ₃r_D", log="xy", title="The condition")
    accuracy = panel("n", "remainder ÷ leading term", log="xy", title="Accuracy in practice")
    for index, (name, own) in enumerate(settings.items()):
        series(condition, own.n, own.condition, index=index, label=name)
        series(accuracy, own.n, own.share, own.remainder_se / own.leading, index=index, label=name)
    reference(condition, y=LIMIT)
    reference(accuracy, y=ACCURATE)
    sizes = panel("n", "mean length in the metric 𝒟", log="xy", title="Pilot anchor")
    series(sizes, pilot.n, pilot.bound, label="corrected bound")
    series(sizes, pilot.n, pilot.leading, pilot.leading_se, index=1, label="leading term")
    series(sizes, pilot.n, pilot.remainder, pilot.remainder_se, index=2, label="remainder")
    series(sizes, pilot.n, pilot.remainder_W, pilot.remainder_W_se, index=3, label="remainder in W")
    caption = markup(
        """The condition of Theorem 4.4 with its limit $4\\/9$, and the size of the remainder.
        For the printed estimator the condition is the printed one, without $kappa$."""
    )
    yield figure("network-sample-size", [condition, accuracy, sizes], caption)

    settings["printed"] = printed.assign(tau3=printed.printed_tau3, radius=printed.printed_radius)
    ends = pd.concat(own.iloc[[0, -1]] for own in settings.values())
    yield table(
        ends[["setting", "n", "N", "N0", "N1", "tau3", "radius", "eigenvalue"]],
        [
            "setting",
            "n",
            *map(markup, ["$N$", "$N_0$", "$N_1$", "$tau_3$", "$r_D$", "$lambda_min$"]),
        ],
        markup(
            """The theorem's quantities at $v^*$. The last is the smallest eigenvalue of
            $cal(D)^(-1) cal(F) cal(D)^(-1)$. Except for the printed estimator, $tau_3$ and $r_D$
            are those of the corrected theorem."""
        ),
    )


def depth(results: Results) -> Iterator[Block]:
    cells = _cells(results, "network-deep")
    quiet, noisy = (cells[cells.sigma == sigma] for sigma in (cells.sigma.min(), cells.sigma.max()))
    rows = results.where(claim="thm-4.4", scenario="network-deep")
    fisher, rates = rows[rows.part == "fisher"], rows[rows.verdict == "measured"]
    decay = min(log_slope(own.n, own.tau3).value for _, own in quiet.groupby("depth"))
    yield heading("Two and three layers", 3)
    yield paragraph(
        """With the oracle anchor, the Fisher expansion holds in #holds of the #inside cells that
        meet its condition, and the remainder falls with the exponent #rate in $n$. The
        searched $tau_3$ is #smoothness for $n$ from #least to #most. The metric gives each inner
        feature the weight 1, and the next layer bends that one feature by an amount that does not
        shrink with $n$. #lesson At $sigma = #deviation$ the condition is #condition, and the
        remainder is at most #share of the leading term.""",
        lesson="So in this metric a deep network needs small noise, not many data."
        if decay > -1 / 4
        else "That floor is not yet reached here.",
        holds=int((fisher.verdict == "holds").sum()),
        inside=int(cells.applies.sum()),
        rate=span(rates.value.min(), rates.value.max()),
        smoothness=span(quiet.tau3.min(), quiet.tau3.max()),
        least=int(quiet.n.min()),
        most=int(quiet.n.max()),
        deviation=noisy.sigma.iloc[0],
        condition=span(noisy.condition.min(), noisy.condition.max()),
        share=percent(noisy.share.max(), 3),
    )
    tau = panel("n", "searched τ₃", log="x", title="Smoothness")
    remainder = panel("n", "mean length in the metric 𝒟", log="xy", title="Bound and remainder")
    for index, (layers, own) in enumerate(quiet.groupby("depth")):
        look: dict[str, Any] = {"index": index, "label": f"{layers} layers"}
        series(tau, own.n, own.tau3, **look)
        series(remainder, own.n, own.remainder, own.remainder_se, **look)
        series(remainder, own.n, own.bound, index=index, linestyle=":", fillstyle="none")
    tau.set_ylim(bottom=0)
    caption = markup(
        "Deep teachers at $sigma = #deviation$. The dotted lines are the bounds.",
        deviation=quiet.sigma.min(),
    )
    yield figure("network-depth", [tau, remainder], caption)
