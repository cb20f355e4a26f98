"""Small networks on which Lemmas 4.5 to 4.11 are tried: random families and counterexamples."""

from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import PositiveInt

from calming.experiments.base import Experiment
from calming.models.network import Network
from calming.models.network_objective import Penalties, Point, Problem, calmed, structural_point
from calming.theory.information import power
from calming.theory.network_geometry import Geometry, layer_gain
from calming.theory.network_information import flatten, unflatten

_ROWS, _INPUTS, _WIDTH, _Q = 3, 2, 2, 2


class Instance(NamedTuple):
    """v* with its problem, a point v, and a flat direction unless one is to be searched for."""

    geometry: Geometry
    point: Point
    direction: np.ndarray | None = None

    @property
    def problem(self) -> Problem:
        return self.geometry.problem


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _unit(rng: np.random.Generator, *shape: int) -> np.ndarray:
    vectors = rng.standard_normal(shape)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _random(rng: np.random.Generator, depth: int = 1) -> Geometry:
    """A structural point, with the least λx and λz that Lemma 4.6 allows."""
    network = Network(_INPUTS, (_WIDTH,) * depth, sharpness=_spread(rng, 0.3, 4))
    radius = _spread(rng, 0.2, 4)
    matrices = [rng.standard_normal(shape) * _spread(rng, 0.2, 3) for shape in network.shapes]
    theta = network.join(matrices, _unit(rng, _WIDTH) * radius * rng.uniform() ** 0.25)
    ridges = network.join([_spread(rng, 0.01, 10)] * depth, _spread(rng, 0.01, 100))
    smoother = rng.standard_normal((_Q, _ROWS))
    problem = calmed(
        network,
        rng.standard_normal((_ROWS, _INPUTS)),
        Penalties.printed(radius, ridges),
        smoother=smoother / np.linalg.norm(smoother, 2),
        counts=[round(_spread(rng, 1, 1000)) for _ in range(_ROWS)],
    )
    return Geometry(structural_point(theta, problem), problem, radius)


def _on_manifold(rng: np.random.Generator) -> Instance:
    """W within the radius of (4.37) that both N and N₀ allow, and 𝕏 and z following it."""
    star = _random(rng)
    network, alpha = star.problem.network, star.problem.network.sharpness
    reach = min(star.root_n / max(np.e, alpha), star.root_n0 / alpha) / 2 * rng.uniform() ** 0.25
    shift = reach * power(star.neurons[0], -0.5) @ _unit(rng, _WIDTH, _INPUTS)[..., None]
    theta = star.centre.theta + network.join([shift[..., 0]], 0.0)
    return Instance(star, structural_point(theta, star.problem))


def _off_manifold(rng: np.random.Generator) -> Instance:
    """v* with its features shrunk, and v anywhere within 6α‖𝒟(v − v*)‖ ≤ √N₀ of it."""
    star = _random(rng)
    features = (star.centre.features[0] * rng.uniform(),)
    star = Geometry(star.centre._replace(features=features), star.problem, star.radius)
    centre = flatten(star.centre, star.problem)
    reach = star.root_n0 / (6 * star.problem.network.sharpness) * rng.uniform() ** 0.25
    shift = star.scale(reach * _unit(rng, len(centre)), inverse=True)
    return Instance(star, unflatten(centre + shift, star.problem))


def _products(rng: np.random.Generator) -> Instance:
    """Features scaled up towards the edge of Υ°."""
    star = _random(rng)
    features = (star.centre.features[0] * np.sqrt(2) * rng.uniform() ** 0.1,)
    return Instance(star, star.centre._replace(features=features))


def _layered(rng: np.random.Generator, depth: int) -> Instance:
    """The least λx that (4.43) allows, and λx,K either 0 or 3b₀²/2."""
    star = _random(rng, depth)
    penalties = star.problem.penalties._replace(
        features=np.asarray(4 + layer_gain(star.centre, star.problem)),
        last_features=np.asarray(rng.integers(2) * 1.5 * star.radius**2),
    )
    problem = star.problem._replace(penalties=penalties)
    return Instance(Geometry(star.centre, problem, star.radius), star.centre)


def _neuron(
    theta: list[float], inputs: list[float], penalties: Penalties, radius: float, **options: Any
) -> Geometry:
    """One neuron with α = 1 on two scalar inputs, of which S keeps the first."""
    rows, options = np.array(inputs)[:, None], {"smoother": [[1, 0]]} | options
    problem = calmed(Network(1, (1,)), rows, penalties, **options)
    return Geometry(structural_point(np.array(theta, float), problem), problem, radius)


def _saturated() -> Instance:
    penalties, mean = Penalties.printed(1, np.array([1, 1e6])), [[0.5**0.5] * 2]
    star = _neuron([10, 1], [1, 1], penalties, 1, counts=50, smoother=mean)
    return Instance(star, structural_point(np.array([0.0, 1]), star.problem), np.eye(5)[0])


def _large_product() -> Instance:
    star = _neuron([10, 1], [1, 0], Penalties.printed(1), 1)
    centre, point = (
        Point(star.centre.theta, (np.array([[value, 0]]),), np.array([value]))
        for value in (10.0, 14.0)
    )
    return Instance(Geometry(centre, star.problem, 1), point, np.array([0.0, 1, 7, 0, -7]))


def _hidden_feature() -> Instance:
    star = _neuron([1, 1], [1, 2], Penalties.printed(1), 1)
    features = (star.centre.features[0] + [0, 200],)
    return Instance(star, star.centre._replace(features=features), np.eye(5)[0])


def _distant_centre() -> Instance:
    """The same point as v* itself, where only the term in ‖𝕏* − σ(W*X)‖ saves the bound."""
    star, point, direction = _hidden_feature()
    return Instance(Geometry(point, star.problem, star.radius), point, direction)


def _last_layer() -> Instance:
    star = _neuron([5, 2], [1, 0], Penalties(features=4, response=3), 2)
    return Instance(star, star.centre)


_EXAMPLES = {
    "saturated": _saturated,
    "large-product": _large_product,
    "hidden-feature": _hidden_feature,
    "distant-centre": _distant_centre,
    "last-layer": _last_layer,
}
_FAMILIES = {"on-manifold": _on_manifold, "off-manifold": _off_manifold, "products": _products}


class NetworkInstances(Experiment):
    """`count` members of a random family, or one counterexample. Only `layered` has a `depth`."""

    family: Literal[
        "on-manifold",
        "off-manifold",
        "products",
        "layered",
        "saturated",
        "large-product",
        "hidden-feature",
        "distant-centre",
        "last-layer",
    ]
    depth: PositiveInt = 1
    count: PositiveInt = 300

    @cached_property
    def instances(self) -> list[Instance]:
        if self.family in _EXAMPLES:
            return [_EXAMPLES[self.family]()]
        rng = np.random.default_rng(self.seed)
        if self.family == "layered":
            return [_layered(rng, self.depth) for _ in range(self.count)]
        return [_FAMILIES[self.family](rng) for _ in range(self.count)]

    def working_bytes(self) -> int:
        return 2**17 * self.count
