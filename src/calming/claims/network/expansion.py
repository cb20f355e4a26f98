"""Theorem 4.4, as printed on the restricted estimator and as corrected on every variant."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from calming.claims.findings import Finding, Form, Table, at_most
from calming.claims.network.conditions import contraction, ratio_at_most_one, ridges
from calming.claims.network.sample import COMPONENTS, Sample, sample_of, whole
from calming.claims.registry import claim
from calming.claims.risk import Losses
from calming.claims.verdicts import Judge, mean_and_error
from calming.experiments.base import Run
from calming.experiments.network import CalmedNetwork
from calming.theory.bracket import Bracket
from calming.theory.deviation import simple_radius, tail_bound
from calming.theory.network_geometry import output_norm, structural_gap
from calming.theory.rates import log_slope

PRINTED_CONSTANT = 3 / 4
CORRECTED_CONSTANT = 9 / 8
LIMIT = 4 / 9


def printed_radius(sample: Sample) -> float:
    """The larger of r_D as (2.6) defines it and of the bound z(𝕎², x) that Section 4.4.3 gives."""
    model = sample.experiment
    spectrum = model.sigma**2 * np.linalg.eigvalsh(sample.response @ sample.response.T)
    return max(sample.noise_radius, float(simple_radius(spectrum, model.x)))


def printed_judge(sample: Sample) -> Judge:
    """A fit outside Υ° is not the theorem's estimator, so it counts as failed."""
    model = sample.experiment
    small = at_most("τ₃r_D ≤ 4/9", sample.geometry.tau3 * printed_radius(sample), LIMIT)
    return Judge(
        "printed",
        [*ridges(model.problem, model.radius), small],
        sample.inside,
        sample.failed | ~sample.contained,
        model.oracle,
        doubt=sample.doubt_about_maxima(),
    )


def corrected_judge(sample: Sample) -> Judge:
    model, star, reach = sample.experiment, sample.geometry, sample.effective_radius
    small = at_most("κ²τ₃r_D ≤ 4/9", sample.tau3 * (sample.kappa2 * reach), LIMIT)
    hypotheses = [small]
    if len(model.network.widths) == 1 or model.restricted:
        hypotheses += [
            contraction(model.problem),
            ratio_at_most_one("(3r_D/2) ÷ radius of a ball in Υ°", 1.5 * reach, star.clearance),
            ratio_at_most_one("9αr_D/√N₀", 9 * model.network.sharpness * reach, star.root_n0),
        ]
    return Judge("corrected", hypotheses, sample.inside, sample.failed, model.oracle)


def corrected_factor(sample: Sample) -> Bracket:
    """The corrected multiple of ‖Sε‖² in (4.35)."""
    return sample.tau3 * (CORRECTED_CONSTANT * sample.kappa2**3)


def _applies(judge: Judge) -> bool:
    return all(h.met_at(h.bracket.upper) for h in judge.hypotheses)


def _bounds(
    sample: Sample, judge: Judge, factor: Bracket, constant: float, kappa2: float
) -> Iterator[Finding]:
    """With Q = 𝒟, which implies every other Q, and with its four blocks."""
    loss, leading, remainder = sample.lengths
    squares, error = sample.noise_length**2, sample.solver_error
    rounding = 1e-15 * np.linalg.norm(sample.information.centre)
    parts = {"fisher": whole(remainder)}
    parts |= {f"fisher-{name}": remainder[:, k] for k, name in enumerate(COMPONENTS)}
    for part, left in parts.items():
        yield judge.pathwise(
            part, left, factor * squares, error=error, rounding=rounding, constant=constant
        )

    # The theorem only asks that some Ω(x) exist, so what refutes it is a frequent violation.
    missed, se = mean_and_error(whole(remainder) - error - rounding > factor.upper * squares)
    allowed = replace(Bracket.of(tail_bound(sample.experiment.x)), knowledge=factor.knowledge)
    yield judge.expectation("probability", missed, allowed, standard_error=se, replicates=len(loss))

    for part, losses in {
        "risk": Losses(whole(loss), whole(leading), error=error),
        "risk-W": Losses(loss[:, 0], leading[:, 0], error=error),
    }.items():
        findings = losses.risk_band(judge, "thm-4.4", factor, squares, constant=constant, part=part)
        drawn = part == "risk" and _applies(judge)
        yield from (f for f in findings if drawn or not isinstance(f, Table))

    yield judge.pathwise("leading-term", whole(leading), kappa2 * sample.noise_length)
    total = sample.experiment.sigma**2 * sample.experiment.dimension
    yield replace(judge, inside=True, failed=False).pathwise(
        "dimension", sample.dimension_share * total, kappa2 * total, rounding=0.0
    )


def _summary(sample: Sample) -> Table:
    model, star = sample.experiment, sample.geometry
    _, leading, remainder = (lengths[~sample.failed] for lengths in sample.lengths)
    squares = sample.noise_length[~sample.failed] ** 2
    gap, size = structural_gap(star.centre, model.problem)
    judge = corrected_judge(sample)
    columns = {
        "setting": model.name,
        "variant": model.variant,
        "oracle": model.oracle,
        "depth": len(model.network.widths),
        "sigma": model.sigma,
        "q": model.dimension,
        "N": star.root_n**2,
        "N0": star.root_n0**2,
        "N1": star.root_n1**2,
        "tau3": sample.tau3.lower,
        "printed_tau3": star.tau3,
        "radius": sample.effective_radius,
        "printed_radius": printed_radius(sample),
        "eigenvalue": sample.eigenvalue,
        "condition": judge.hypotheses[0].bracket.upper,
        "applies": _applies(judge),
        "gap": gap / size,
        "output_norm": output_norm(star.centre.theta, model.problem),
        "on_boundary": sample.on_boundary,
        "contained": sample.contained.mean(),
        "starts": len(model.maxima),
        "agreeing_starts": sample.agreeing_starts,
        "failed": int(sample.failed.sum()),
        "dimension_share": sample.dimension_share,
        "bound": corrected_factor(sample).lower * squares.mean(),
        "printed_bound": PRINTED_CONSTANT * star.tau3 * squares.mean(),
    }
    for name, values in {
        "remainder": whole(remainder),
        "remainder_W": remainder[:, 0],
        "leading": whole(leading),
        "leading_W": leading[:, 0],
    }.items():
        columns[name], columns[f"{name}_se"] = mean_and_error(values)
    return Table("network-expansion", columns)


@claim("thm-4.4", CalmedNetwork)
def fisher_expansion(run: Run[CalmedNetwork]) -> Iterator[Finding]:
    sample, model = sample_of(run), run.experiment
    if model.structure == "infinite":
        raise ValueError("Theorem 4.4 needs a finite λ*")
    as_printed = model.variant == "printed" and model.restricted and model.structure == 1
    if as_printed and len(model.network.widths) == 1:
        judge, factor = printed_judge(sample), Bracket.of(PRINTED_CONSTANT * sample.geometry.tau3)
        yield from _bounds(sample, judge, factor, PRINTED_CONSTANT, 1.0)
        yield measuring(sample).measured("least-eigenvalue", sample.eigenvalue, target=1)
    if sample.information.positive:
        judge, factor = corrected_judge(sample), corrected_factor(sample)
        yield from _bounds(sample, judge, factor, CORRECTED_CONSTANT, sample.kappa2)
    yield _summary(sample)


def sweeps_in_n(runs: list[Run[CalmedNetwork]]) -> Iterator[tuple[str, list[Sample]]]:
    """The cells that share a name and differ in n, three or more."""
    for name, group in groupby(runs, key=lambda run: run.experiment.name):
        samples = [sample_of(run) for run in group]
        if len({sample.experiment.n for sample in samples}) > 2:
            yield name, samples


def measuring(*samples: Sample) -> Judge:
    """A judge for measurements, in printed form if they are of the paper's own estimator."""
    model, failed = samples[0].experiment, np.concatenate([sample.failed for sample in samples])
    form: Form = "printed" if model.variant == "printed" else "corrected"
    return Judge(form, failed=failed, oracle=model.oracle)


def rate(part: str, samples: list[Sample], values: list[np.ndarray]) -> Finding:
    """The exponent in n of a mean, beside the −½ that the paper states."""
    pairs = zip(values, samples, strict=True)
    means, errors = np.transpose([mean_and_error(v[~sample.failed]) for v, sample in pairs])
    slope = log_slope([sample.experiment.n for sample in samples], means, errors)
    return measuring(*samples).measured(
        part, slope.value, interval=slope[1:], target=-0.5, replicates=sum(map(len, values))
    )


@claim("thm-4.4", CalmedNetwork, sweep=True)
def remainder_rate(runs: list[Run[CalmedNetwork]]) -> Iterator[Finding]:
    for name, samples in sweeps_in_n(runs):
        remainders = [whole(sample.lengths.remainder) for sample in samples]
        yield rate(f"rate-{name}", samples, remainders)
