"""Sections 2.2 and 2.3: concentration and the Fisher and Wilks expansions of the MLE."""

from collections.abc import Iterator

from calming.claims import perturbation
from calming.claims.findings import Finding, Hypothesis
from calming.claims.registry import claim
from calming.claims.sample import Sample, sample_of
from calming.experiments.base import Run
from calming.experiments.sls import Sls
from calming.theory.bracket import Bracket


def _second_order(sample: Sample) -> tuple[Bracket, Hypothesis]:
    """ω of (2.5), and the condition on ω′."""
    constants = sample.smoothness(sample.expansion.root, 4 * sample.radius_b / 3)
    condition = constants.omega_prime * sample.expansion.kappa2
    return constants.omega, Hypothesis("κ²ω′ < 1/4", condition, 1 / 4)


@claim("prop-2.1", Sls)
def concentration(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    _, condition = _second_order(sample)
    (judge,) = sample.judges(sample.inside_b, condition, forms=("printed",))
    yield from perturbation.concentration(judge, sample.expansion, 4 * sample.radius_b / 3, 4 / 3)


@claim("thm-2.2", Sls)
def second_order_expansions(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    omega, condition = _second_order(sample)
    for judge in sample.judges(sample.inside_b, condition):
        yield from perturbation.second_order(judge, sample.expansion, omega)


@claim("thm-2.3", Sls)
def wilks_expansion(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    expansion, radius = sample.expansion, 4 * sample.radius_b / 3
    kappa = expansion.kappa2**0.5
    tau3 = sample.smoothness(expansion.metric, kappa * radius).taylor3
    condition = Hypothesis("κ³τ₃r_B < 1/4", tau3 * (kappa**3 * sample.radius_b), 1 / 4)
    (judge,) = sample.judges(sample.inside_b, condition, forms=("printed",))
    yield perturbation.wilks(judge, expansion, tau3)
    yield from perturbation.concentration(judge, expansion, radius, 4 / 3)


@claim("thm-2.4", Sls)
def fisher_expansion(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    tau3, condition = sample.third_order(sample.radius_d, "r_D")
    for judge in sample.judges(sample.inside_d, condition):
        yield from perturbation.fisher(judge, sample.expansion, tau3)
