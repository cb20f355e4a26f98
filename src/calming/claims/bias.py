"""The bias of a penalty, and the loss and risk of the estimate: Theorems 2.5 to 2.7, and their
counterparts for a target, Proposition 3.5 and Theorem 3.8."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from calming.claims.findings import FORMS, Finding, Hypothesis, Row, at_most
from calming.claims.perturbation import FISHER_CONSTANT, norm_bound
from calming.claims.registry import claim
from calming.claims.risk import Losses
from calming.claims.sample import Sample, sample_of
from calming.claims.verdicts import Judge
from calming.experiments.base import Run
from calming.experiments.sls import Sls
from calming.models.sls import log_likelihood
from calming.theory.bracket import Bracket
from calming.theory.expansions import length
from calming.theory.information import information_at, operator_norm, schur_complement

# v* and v_G* are solved to rounding level, which grows with the sample size.
_POPULATION_ERROR = 1e-9


class Bias(NamedTuple):
    """`gradient` is M, `leading` F_G⁻¹M, `size` b_D and `actual` v_G* − v*."""

    gradient: np.ndarray
    leading: np.ndarray
    size: float
    actual: np.ndarray

    @property
    def remainder(self) -> np.ndarray:
        return self.actual + self.leading


def bias_of(model: Sls, at: np.ndarray) -> Bias:
    """The bias, with the penalty's gradient taken `at` a point."""
    penalty = model.penalty_term
    gradient = np.asarray(jax.grad(lambda v: penalty(v))(at)) if penalty else 0 * at
    leading = np.linalg.solve(model.information, gradient)
    size = float(length(model.metric_tensor, leading))
    return Bias(gradient, leading, size, model.centre - model.truth)


class View(NamedTuple):
    """A loss matrix Q, what it multiplies the remainder by, and what that requires."""

    matrix: np.ndarray
    gain: float
    hypotheses: tuple[Hypothesis, ...] = ()


def full_view(sample: Sample) -> View:
    """Q on all of v, with the gain ‖QF⁻¹D‖."""
    expansion = sample.expansion
    matrix = sample.loss_matrix(len(expansion.information))
    return View(matrix, operator_norm(matrix @ expansion.inverse @ expansion.metric))


def target_view(sample: Sample) -> View:
    """Q on θ, with the gain κ²‖QD_θθ⁻¹‖."""
    target, metric = sample.model.target, sample.expansion.metric
    if not target:
        raise ValueError("the claims of Section 3 need the setting `target`")
    matrix = sample.loss_matrix(target)
    gain = operator_norm(matrix[:, :target] @ np.linalg.inv(metric[:target, :target]))
    blocks = at_most("‖D_θη‖ = 0", operator_norm(metric[:target, target:]), 0)
    return View(matrix, sample.expansion.kappa2 * gain, (blocks,))


def loss_expansion(judge: Judge, sample: Sample, view: View, tau3: Bracket, bias: Bias) -> Row:
    """(2.13), which without a bias is the first bound of Theorem 2.5, or (3.9)."""
    expansion, constant = sample.expansion, FISHER_CONSTANT[judge.form]
    right = tau3 * (constant * view.gain * (expansion.size**2 + bias.size**2))
    remainder = expansion.remainder + bias.remainder
    return norm_bound(judge, "loss", expansion, view.matrix, remainder, right, constant)


def no_bias(model: Sls) -> Bias:
    zero = 0 * model.centre
    return Bias(zero, zero, 0.0, zero)


def _loss_and_risk(name: str, sample: Sample, view: View, bias: Bias) -> Iterator[Finding]:
    expansion = sample.expansion
    symbol = "(r_D ∨ b_D)" if bias.size else "r_D"
    tau3, condition = sample.third_order(max(sample.radius_d, bias.size), symbol)
    losses = Losses(
        length(view.matrix, expansion.shift + bias.actual),
        length(view.matrix, expansion.leading - bias.leading),
        sample.probability,
        expansion.error_in(view.matrix),
    )
    dimension = sample.spectrum(expansion.metric).sum()
    decomposition = sample.spectrum(view.matrix).sum() + length(view.matrix, bias.leading) ** 2
    for judge in sample.judges(sample.inside_d, condition, *view.hypotheses):
        constant = FISHER_CONSTANT[judge.form]
        factor = tau3 * (constant * view.gain)
        yield loss_expansion(judge, sample, view, tau3, bias)
        yield losses.mean_loss(judge, factor * (dimension + bias.size**2))
        yield from losses.risk_band(
            judge, name, factor, expansion.size**2, bias=bias.size**2, constant=constant
        )
        leading_risk, terms = losses.mean(judge, losses.leading**2)
        yield losses.row(judge, "bias-variance", leading_risk, decomposition, terms)


def _bias_expansion(
    judge: Judge, sample: Sample, view: View, bias: Bias, part: str = "bias"
) -> Row:
    tau3, condition = sample.third_order(bias.size, "b_D")
    judge = replace(judge, hypotheses=(condition, sample.concavity, *view.hypotheses))
    constant = FISHER_CONSTANT[judge.form]
    return judge.pathwise(
        part,
        length(view.matrix, bias.remainder),
        tau3 * (constant * view.gain * bias.size**2),
        rounding=_POPULATION_ERROR * (1 + bias.size),
        constant=constant,
    )


@claim("thm-2.5", Sls)
def risk(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    yield from _loss_and_risk("thm-2.5", sample, full_view(sample), no_bias(sample.model))


@claim("prop-2.6", Sls)
def penalty_bias(run: Run[Sls]) -> Iterator[Finding]:
    sample, model = sample_of(run), run.experiment
    if model.penalty:
        view = View(sample.expansion.dual, 1.0)
        for form in FORMS:
            yield _bias_expansion(Judge(form), sample, view, bias_of(model, model.truth))
        literal = bias_of(model, model.centre)
        yield _bias_expansion(Judge(misprint=True), sample, view, literal, "bias-literal")


@claim("thm-2.7", Sls)
def penalised_risk(run: Run[Sls]) -> Iterator[Finding]:
    sample, model = sample_of(run), run.experiment
    if model.penalty:
        yield from _loss_and_risk("thm-2.7", sample, full_view(sample), bias_of(model, model.truth))


@claim("prop-3.5", Sls)
def target_bias(run: Run[Sls]) -> Iterator[Finding]:
    sample, model = sample_of(run), run.experiment
    if not model.penalty:
        return
    view, bias, k = target_view(sample), bias_of(model, model.truth), model.target
    penalised = model.information
    plain = information_at(log_likelihood, model.centre, 0 * model.centre, model.unpenalised)
    nuisance_bias = np.linalg.solve(penalised[k:, k:], bias.gradient[k:])

    def schur_form(judge: Judge, part: str, information: np.ndarray) -> Row:
        efficient = bias.gradient[:k] - information[:k, k:] @ nuisance_bias
        gap = np.linalg.solve(schur_complement(penalised, k), efficient) - bias.leading[:k]
        rounding = _POPULATION_ERROR * (1 + bias.size)
        return judge.pathwise(part, length(view.matrix[:, :k], gap), 0.0, rounding=rounding)

    for form in FORMS:
        yield _bias_expansion(Judge(form), sample, view, bias)
        yield schur_form(Judge(form), "schur", penalised)
    _, condition = sample.third_order(bias.size, "b_D")
    literal = Judge("printed", (condition, sample.concavity, *view.hypotheses), misprint=True)
    yield schur_form(literal, "schur-literal", plain)


@claim("thm-3.8", Sls)
def penalised_target_risk(run: Run[Sls]) -> Iterator[Finding]:
    sample, model = sample_of(run), run.experiment
    if model.penalty:
        bias = bias_of(model, model.truth)
        yield from _loss_and_risk("thm-3.8", sample, target_view(sample), bias)
