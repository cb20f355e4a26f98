import jax
import numpy as np
import pytest
from scipy.optimize import minimize

from calming.inference.network_rows import Model, Sample
from calming.models.network import Network
from calming.models.network_objective import Penalties, calmed
from calming.models.network_profile import profile, reduce


@pytest.mark.parametrize(
    ("widths", "structure"), [((3,), 1.0), ((3, 2), 1.0), ((2, 2, 2), 5.0), ((3, 2), None)]
)
def test_the_fit_term_is_the_objective_of_the_study_maximised_over_the_features(widths, structure):
    rng = np.random.default_rng(0)
    network = Network(2, widths, bias=True)
    sample = Sample(rng.normal(size=(7, 2)), rng.normal(size=7), rng.uniform(0.5, 2, 7))
    theta = network.random(rng)
    local = Model(network, structure).fit_term(sample).linearise(theta)

    with jax.enable_x64(True):
        penalties = Penalties(weights=0.0, structure=structure or np.inf)
        problem = calmed(network, sample.inputs, penalties, counts=sample.weight**2)
        data = sample.weight * sample.response
        both = jax.jit(jax.value_and_grad(lambda vector: -profile(vector, data, problem)))

        def inner(features):
            value, gradient = both(np.concatenate([theta, features]))
            return value, gradient[network.size :]

        features = reduce(theta, problem)[network.size :]
        if features.size:
            features = minimize(inner, features, jac=True, tol=1e-9).x
        value, gradient = jax.device_get(both(np.concatenate([theta, features])))

    # The inner layers get three steps, and the last is eliminated exactly.
    tolerance = 1e-3 if features.size else 1e-12
    assert local.value == pytest.approx(-value, rel=tolerance)
    gap = local.gradient + gradient[: network.size]
    assert np.linalg.norm(gap) < 10 * tolerance * np.linalg.norm(gradient)
