"""Condition (2.2) on the score's tails. The paper assumes it, so it is measured."""

from collections.abc import Iterator

import numpy as np

from calming.claims.audit import share
from calming.claims.findings import Finding
from calming.claims.registry import claim
from calming.claims.sample import sample_of
from calming.claims.verdicts import Judge
from calming.experiments.base import Run
from calming.experiments.sls import Sls
from calming.experiments.tails import Total
from calming.theory.deviation import deviation_radius, tail_bound

_LEVELS = np.arange(1, 10_001) / 100


@claim("eq-2.2", Sls)
def simulated_tails(run: Run[Sls]) -> Iterator[Finding]:
    sample = sample_of(run)
    norms, spectrum = sample.expansion.standardised, sample.spectrum(sample.expansion.root)
    for x in (2, 5):
        value, interval = share(norms >= deviation_radius(spectrum, x), sample.probability)
        yield Judge().measured(
            f"tail probability at x = {x}",
            value,
            standard_error=0
            if sample.probability is not None
            else (value * (1 - value) / norms.size) ** 0.5,
            interval=interval,
            target=tail_bound(x),
            replicates=norms.size,
        )


@claim("eq-2.2", Total)
def exact_tails(run: Run[Total]) -> Iterator[Finding]:
    law = run.experiment.distribution
    reach = law.std() * deviation_radius(np.ones(1), _LEVELS)
    # For counts, sf excludes its argument: step just below it.
    tails = law.sf(np.nextafter(law.mean() + reach, 0)) + law.cdf(law.mean() - reach)
    met = np.logical_and.accumulate(tails <= tail_bound(_LEVELS))
    yield Judge().measured("met up to x (of 100)", _LEVELS[met][-1], target=_LEVELS[-1])
