"""The objective against a transcription of the paper, and its profile against a dense solve."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.models.network import Network
from calming.models.network_objective import Penalties, Point, calmed, objective
from calming.models.network_profile import complete, profile, reduce, weights_of
from calming.precision import float64

ROWS, Q = 5, 3
value = float64(jax.jit(objective))
reduced_value = float64(jax.jit(profile))
completed = float64(lambda *arguments: jax.device_get(jax.jit(complete)(*arguments)))


def transcribed(network, point, data, rows, smoother, penalties, anchor):
    """ℒ in plain NumPy, with a row for each observation."""
    alpha, theta = network.sharpness, point.theta

    def affine(features, weights):
        return np.column_stack([features, np.ones(len(rows))])[:, : weights.shape[-1]] @ weights.T

    def layer(features, weights):
        return np.log1p(np.exp(alpha * affine(features, weights))) / alpha

    (matrices, beta), (centres, centre_beta) = network.split(theta), network.split(anchor)
    below, anchored, cost = rows, rows, np.sum(penalties.weights * (theta - anchor) ** 2)
    for weights, centre, features in zip(matrices, centres, point.features, strict=True):
        anchored = layer(anchored, centre)
        cost += penalties.structure * np.sum((features.T - layer(below, weights)) ** 2)
        cost += penalties.features * np.sum((features.T - anchored) ** 2)
        below = features.T
    z = point.response
    cost += penalties.last_features * np.sum((below - anchored) ** 2)
    cost += penalties.response * np.sum((z - smoother @ affine(anchored, centre_beta)) ** 2)
    cost += np.sum((z - smoother @ affine(below, beta)) ** 2)
    return -(cost + penalties.fidelity * np.sum((data - z) ** 2)) / 2


@pytest.mark.parametrize(
    ("widths", "bias", "smoothed"),
    [((2,), False, True), ((2,), True, False), ((3, 2), True, True), ((2, 3, 2), False, False)],
)
@given(seed=st.integers(0, 10**6))
def test_the_profile_is_the_maximum_of_the_papers_objective(widths, bias, smoothed, seed):
    rng = np.random.default_rng(seed)
    network = Network(2, widths, bias, rng.uniform(0.5, 3))
    rows, anchor = rng.normal(size=(ROWS, 2)), network.random(rng)
    smoother = rng.normal(size=(Q, ROWS)) if smoothed else np.eye(ROWS)
    penalties = Penalties(rng.uniform(0, 2, network.size), *rng.uniform(0.1, 5, 5))
    problem = calmed(
        network, rows, penalties, smoother=smoother if smoothed else None, anchor=anchor
    )
    vector = reduce(network.random(rng), problem)
    vector += rng.normal(0, 0.3, vector.size)
    data = rng.normal(size=len(smoother))
    best = completed(vector, data, problem)

    def dense(eliminated):
        last, z = np.split(eliminated, [widths[-1] * ROWS])
        point = Point(best.theta, (*best.features[:-1], last.reshape(-1, ROWS)), z)
        return transcribed(network, point, data, rows, smoother, penalties, anchor)

    top = np.concatenate([best.features[-1].ravel(), best.response])
    assert value(best, data, problem) == pytest.approx(dense(top), rel=1e-12)
    assert reduced_value(vector, data, problem) == pytest.approx(dense(top), rel=1e-12)
    # A concave quadratic that is symmetric about a point has its maximum there.
    step = rng.normal(size=top.size)
    assert dense(top + step) == pytest.approx(dense(top - step), rel=1e-11)
    assert dense(top + step) < dense(top)


def test_counts_stand_for_repeated_rows():
    rng = np.random.default_rng(0)
    network, counts = Network(2, (2,)), np.array([1, 3, 2, 1, 4])
    rows, smoother = rng.normal(size=(ROWS, 2)), rng.normal(size=(Q, ROWS))
    theta, data = network.random(rng), rng.normal(size=Q)
    options = {"penalties": Penalties.printed(), "anchor": network.random(rng)}
    grouped = calmed(network, rows, smoother=smoother, counts=counts, **options)
    wide = np.repeat(smoother / np.sqrt(counts), counts, axis=1)
    repeated = calmed(network, np.repeat(rows, counts, axis=0), smoother=wide, **options)
    expected = float(reduced_value(theta, data, repeated))
    assert reduced_value(theta, data, grouped) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("widths", "structure"), [((3,), 0.5), ((3,), np.inf), ((3, 2), np.inf)])
def test_the_free_profile_is_discounted_least_squares(widths, structure):
    rng = np.random.default_rng(1)
    network, rows, y = Network(2, widths), rng.normal(size=(ROWS, 2)), rng.normal(size=ROWS)
    problem, theta = calmed(network, rows, Penalties(0.3, structure=structure)), network.random(rng)
    features = rows.T
    matrices, beta = network.split(theta)
    for weights in matrices:
        features = np.logaddexp(0, weights @ features)
    misfit = np.sum((y - beta @ features) ** 2) / (2 + beta @ beta / structure)
    expected = -(misfit + 0.3 * theta @ theta) / 2
    assert reduced_value(reduce(theta, problem), y, problem) == pytest.approx(expected, rel=1e-12)


@given(st.lists(st.floats(-50, 50), min_size=2, max_size=2))
@float64
def test_the_restriction_holds_everywhere_and_reaches_every_inner_point(u):
    problem = calmed(Network(1, (2,)), np.ones((1, 1)), Penalties(), radius=2.0)
    theta = np.asarray(weights_of(np.array([1.0, -1.0, *u]), problem))
    assert np.linalg.norm(theta[2:]) <= 2 + 1e-12
    np.testing.assert_allclose(
        weights_of(reduce(0.9 * theta, problem), problem), 0.9 * theta, atol=1e-12
    )


@float64
def test_softplus_has_its_derivatives_at_zero_and_far_out():
    activation = Network(1, (1,), sharpness=4.0).activation
    assert jax.grad(jax.grad(activation))(0.0) == pytest.approx(1.0)
    assert (activation(1e3), activation(-1e3), jax.grad(activation)(-1e3)) == (1e3, 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": np.ones((4, 3))}, "n × 2"),
        ({"rows": np.full((4, 2), np.nan)}, "finite"),
        ({"network": Network(2, (0,))}, "width"),
        ({"network": Network(2, (2,), sharpness=0)}, "sharpness"),
        ({"penalties": Penalties(features=-1)}, "features"),
        ({"penalties": Penalties(structure=0)}, "structure"),
        ({"penalties": Penalties(np.ones(4))}, "6 weights"),
        ({"smoother": np.ones((2, 5))}, "q × 4"),
        ({"anchor": np.ones(3)}, "6 weights"),
        ({"radius": -1}, "radius"),
        ({"counts": 0}, "counts"),
    ],
)
def test_bad_settings_are_named(change, message):
    settings = {"network": Network(2, (2,)), "rows": np.ones((4, 2)), "penalties": Penalties()}
    with pytest.raises(ValueError, match=message):
        calmed(**settings | change)
