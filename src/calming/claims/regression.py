"""Sections 4.2 and 4.3: calmed nonlinear regression."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from calming.claims.calmed_sample import CalmedSample, calmed_sample_of
from calming.claims.findings import Finding, Row
from calming.claims.laws import chi_squared_law
from calming.claims.perturbation import FISHER_CONSTANT
from calming.claims.registry import claim
from calming.claims.risk import Losses
from calming.claims.verdicts import Judge, mean_and_error
from calming.experiments.base import Run
from calming.experiments.regression import CalmedRegression
from calming.theory.bracket import Bracket
from calming.theory.curvature import jacobian_at
from calming.theory.expansions import length
from calming.theory.information import power

KAPPA_SQUARED = 2
"""Of (4.13)."""


@claim("cond-S", CalmedRegression)
def information_loss(run: Run[CalmedRegression]) -> Iterator[Finding]:
    model = run.experiment
    loss = model.model.smoother.information_loss(jacobian_at(model.unsmoothed, model.truth))
    yield Judge(oracle=calmed_sample_of(run).oracle).measured("C_S", loss, target=1)


@claim("thm-4.1", CalmedRegression)
def fisher_expansion(run: Run[CalmedRegression]) -> Iterator[Finding]:
    sample, model = calmed_sample_of(run), run.experiment
    estimates, (theta, eta) = sample.estimates, sample.leading
    upper, lower = model.information.apply(
        estimates.theta - model.truth - theta, estimates.eta - model.true_nuisance - eta
    )
    left = np.hypot(
        length(np.linalg.inv(model.metric_tensor), upper), np.linalg.norm(lower, axis=1)
    )
    for judge, tau3 in sample.judges():
        constant = FISHER_CONSTANT[judge.form]
        yield judge.pathwise(
            "fisher",
            left,
            tau3 * (constant * sample.size**2),
            error=3 * estimates.error,
            rounding=sample.rounding,
            constant=constant,
        )


def _target_expansion(judge: Judge, sample: CalmedSample, tau3: Bracket) -> Row:
    """(4.21) with Q = D."""
    model, estimates = sample.model, sample.estimates
    constant = KAPPA_SQUARED * FISHER_CONSTANT[judge.form]
    return judge.pathwise(
        "loss",
        length(model.metric_tensor, estimates.theta - model.truth - sample.leading[0]),
        tau3 * (constant * sample.size**2),
        error=estimates.error,
        rounding=sample.rounding,
        constant=constant,
    )


def _wilks_law(sample: CalmedSample) -> Iterator[Finding]:
    """Where Var(Sε) = σ²I and the curve is right, the statistic tends to λσ²/(1 + λ)·χ²_p."""
    from scipy.special import chdtr

    model = sample.model
    if model.misfit or np.ptp(model.noise_spectrum) > 1e-9 * model.noise_spectrum.max():
        return
    p, scale = len(model.truth), model.solver_noise**2
    statistic = sample.unrestricted.statistic[~sample.failed]
    judge = Judge("corrected", failed=sample.failed, oracle=sample.oracle)
    name = "σ²/2" if model.weight == 1 else "λσ²/(1 + λ)"
    for part, values, target in (
        (f"mean of the statistic over {name}", statistic / scale, p),
        ("coverage of the 95% Wilks set", chdtr(p, statistic.clip(0) / scale) <= 0.95, 0.95),
    ):
        mean, error = mean_and_error(values)
        yield judge.measured(
            part, mean, standard_error=error, target=target, replicates=sample.size.size
        )
    yield chi_squared_law("thm-4.2", f"({name}) χ²({p})", statistic, p, scale)


@claim("thm-4.2", CalmedRegression)
def profile_expansions(run: Run[CalmedRegression]) -> Iterator[Finding]:
    sample, model = calmed_sample_of(run), run.experiment
    estimates, (schur, jacobian, _) = sample.estimates, model.information
    # The two sides of (4.23), which differ by the ½ of (4.18).
    efficient = length(power(schur, 0.5), sample.leading[0])
    literal = length(power(schur, -0.5) @ jacobian.T, sample.noise)

    def wilks(judge: Judge, part: str, score: np.ndarray, tau3: Bracket) -> Row:
        return judge.pathwise(
            part,
            np.abs(estimates.statistic - score**2),
            tau3 * sample.size**3,
            error=3 * estimates.error**2,
            rounding=sample.rounding * model.effective_radius,
            constant=1,
        )

    for judge, tau3 in sample.judges():
        yield _target_expansion(judge, sample, tau3)
        yield wilks(judge, "wilks", efficient, tau3)
        if judge.form == "printed":
            yield wilks(replace(judge, misprint=True), "wilks-literal", literal, tau3)
    yield from _wilks_law(sample)


def _dimensions(model: CalmedRegression) -> tuple[float, float]:
    """𝔼‖D(ℱ⁻¹∇ζ)_θ‖² and 𝕡_𝒟 = 𝔼‖𝒟ℱ⁻¹∇ζ‖², without a q × q matrix."""
    schur, jacobian, weight = model.information
    share = weight / (1 + weight)
    # (ℱ⁻¹∇ζ)_θ = mapping·Sε, and its η part is Sε/(1 + λ) + share·∇Mᵀ(ℱ⁻¹∇ζ)_θ.
    mapping = share * np.linalg.solve(schur, jacobian.T)
    theta, tangent = (
        model.model.smoother.adjoint(m) * model.deviation for m in (mapping, jacobian.T)
    )
    target = np.sum((model.metric_tensor @ theta) ** 2)
    cross = 2 * share / (1 + weight) * np.sum(theta * tangent)
    nuisance = model.noise_spectrum.sum() / (1 + weight) ** 2 + cross + 2 * share**2 * target
    return float(target), float(target + nuisance)


@claim("thm-4.3", CalmedRegression)
def risk(run: Run[CalmedRegression]) -> Iterator[Finding]:
    sample, model = calmed_sample_of(run), run.experiment
    estimates = sample.estimates
    # Q = gain·D, which for λ = 1 makes each standardised coordinate's variance 2.
    gain = 2 / model.noise_spectrum.max() ** 0.5
    losses = Losses(
        gain * length(model.metric_tensor, estimates.theta - model.truth),
        gain * length(model.metric_tensor, sample.leading[0]),
        error=gain * estimates.error,
    )
    target, dimension = _dimensions(model)
    variance = gain**2 * target
    for judge, tau3 in sample.judges():
        constant = KAPPA_SQUARED * FISHER_CONSTANT[judge.form]
        factor = tau3 * (constant * gain)
        yield _target_expansion(judge, sample, tau3)
        yield losses.mean_loss(judge, factor * dimension, variance)
        yield from losses.risk_band(judge, "thm-4.3", factor, sample.size**2, constant=constant)
        if judge.form == "printed":
            literal = replace(judge, misprint=True)
            squared = replace(losses, loss=losses.loss**2).mean_loss(
                literal, factor * dimension, variance
            )
            yield replace(squared, part="mean-loss-literal")
            short = factor * (losses.root_mean_square(judge, losses.leading)[0] / variance / 2)
            yield from losses.risk_band(
                literal, "thm-4.3", short, sample.size**2, part="risk-literal"
            )
