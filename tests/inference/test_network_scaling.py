import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from calming.inference.network_scaling import Confinement, NoiseProfile, Symmetrisation

VALUES = st.floats(-1e12, 1e12, allow_subnormal=False, width=64)


@pytest.mark.parametrize("kind", [Confinement, Symmetrisation])
@given(train=arrays(float, (12, 1), elements=VALUES), new=arrays(float, 9, elements=VALUES))
def test_scalings_are_bounded_and_keep_the_order(kind, train, new):
    scaled = kind.of(train)(np.sort(new)[:, None])[:, 0]
    assert np.all(np.abs(scaled) < 10)
    assert np.all(np.diff(scaled) >= -1e-12)


def test_the_power_is_that_of_scipy():
    column = np.random.default_rng(0).lognormal(size=(500, 1))
    expected = stats.yeojohnson_normmax(stats.zscore(column[:, 0]))
    assert Symmetrisation.of(column).powers[0] == pytest.approx(expected, abs=0.13)


@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_the_noise_profile_finds_the_true_level(slope):
    rng = np.random.default_rng(0)
    fitted, at = rng.uniform(-1, 1, 5000), np.array([-0.8, 0, 0.8])
    profile = NoiseProfile.of(fitted, np.exp(slope * fitted) * rng.normal(size=5000))
    np.testing.assert_allclose(profile(at), np.exp(slope * at), rtol=0.1)
