import pytest

from calming.study.scenario import Scenario


@pytest.fixture(scope="session")
def entry():
    """A logistic model with so few observations in its first cell that some fits fail."""
    return {
        "experiment": "glm.Glm",
        "claims": ["thm-2.3", "thm-2.4"],
        "settings": {"family": "bernoulli", "coefficients": [-1.0, 0.5], "rows": 5},
        "sweep": [{"n": 10}, {"n": 10000}],
        "replicates": 120,
        "tile": 40,
    }


@pytest.fixture(scope="session")
def scenario(entry):
    return Scenario(name="tiny", **entry)
