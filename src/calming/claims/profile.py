"""Sections 3.1 and 3.2: expansions for a target θ in the presence of a nuisance η."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calming.claims import perturbation
from calming.claims.bias import loss_expansion, no_bias, target_view
from calming.claims.findings import Finding, Form
from calming.claims.laws import chi_squared_law
from calming.claims.registry import claim
from calming.claims.sample import sample_of
from calming.experiments.base import Run
from calming.experiments.sls import Sls
from calming.solvers.solution import Status
from calming.theory.bracket import increasing
from calming.theory.expansions import length
from calming.theory.information import power, schur_complement


@claim("thm-3.1", Sls)
def full_expansions(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    expansion = sample.expansion
    tau3, condition = sample.third_order(sample.radius_d, "r_D")
    for judge in sample.judges(sample.inside_d, condition):
        yield from perturbation.fisher(judge, expansion, tau3)
        yield perturbation.wilks(judge, expansion, tau3)
        if judge.form == "corrected":
            yield perturbation.sharp_wilks(judge, expansion, tau3)
        # The second line of (3.6).
        growth = perturbation.FISHER_CONSTANT[judge.form] * expansion.kappa2 * sample.radius_d
        right = increasing(np.add, 1, tau3 * growth) * expansion.size
        yield perturbation.norm_bound(
            judge, "loss", expansion, expansion.metric, expansion.shift, right
        )


@claim("thm-3.2", Sls)
def profile_fisher_expansion(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    view = target_view(sample)
    tau3, condition = sample.third_order(sample.radius_d, "r_D")
    for judge in sample.judges(sample.inside_d, condition, *view.hypotheses):
        yield loss_expansion(judge, sample, view, tau3, no_bias(sample.model))


@claim("thm-3.3", Sls)
def profile_wilks_expansion(run: Run[Sls]) -> Iterator[Finding]:
    sample, fits, k = sample_of(run), run.fits, run.experiment.target
    expansion, inside, view = sample.expansion, sample.inside_d, target_view(sample)
    information = expansion.information
    # ξ̆ of (3.10), and a_η, the size of the fit of η with θ held at θ*.
    efficient = power(schur_complement(information, k), 0.5) @ np.eye(k, len(information))
    nuisance = expansion.metric[k:, k:] @ np.linalg.inv(information[k:, k:])
    nuisance_size = length(nuisance, expansion.score[:, k:])
    statistic = 2 * (fits["value"] - fits["held_value"])
    left = np.abs(statistic - length(efficient, expansion.leading) ** 2)
    failed = sample.failed | (fits["held_status"] != Status.CONVERGED)
    both = replace(expansion, error=np.hypot(expansion.error, fits["held_error"]))

    conditions: tuple[tuple[Form, float, str], ...] = (
        ("printed", sample.radius_d, "r_D"),
        ("corrected", nuisance_size[inside].max(initial=sample.radius_d), "(r_D ∨ a_η)"),
    )
    for form, size, symbol in conditions:
        tau3, condition = sample.third_order(size, symbol)
        (judge,) = sample.judges(inside, condition, *view.hypotheses, forms=(form,))
        constant = perturbation.WILKS_CONSTANT[form]
        right = tau3 * (constant * (expansion.size**3 + nuisance_size**3))
        yield perturbation.value_bound(
            replace(judge, failed=failed), "wilks", both, left, right, constant
        )
    if sample.probability is None and np.allclose(sample.spectrum(efficient), 1):
        yield chi_squared_law("thm-3.3", f"χ²({k})", statistic[~failed], k)
