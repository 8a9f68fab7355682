import jax
import numpy as np
import pytest
from support import assert_close, assert_mean, sample_normal

import spectralreg as sr

KEY, NOISE = jax.random.key(0), sr.WhiteNoise(0.5)
RANK_ONE_OPERATOR = sr.diagonal([2.0, 0.0])


@pytest.mark.parametrize(
    "operator",
    [sr.from_matrix(sample_normal(5, 12), (3, 4)), sr.masked_fourier(sample_normal(3, 4) > 0)],
    ids=["matrix", "mri"],
)
def test_probe_recovers_spectral_filter(operator):
    g = sample_normal(operator.modes, seed=1)
    result = sr.probe(
        KEY, lambda f: sr.reconstruct(operator, g, f), operator, sample_normal(9, 3, 4), NOISE
    )
    assert_close(result.filter, g)
    assert result.unexplained < 1e-14
    assert result.null_power < 1e-26
    assert_close(result.null_error, result.spectra.null_power)


def test_bias_variance_and_power_match_closed_form():
    # u₁ = 3 is measured as 6 ± 1/2, and reconstructed as 1.5 ± 1/8.
    runs = [
        sr.probe(key, lambda f: f / 4, RANK_ONE_OPERATOR, np.full((50, 2), 3.0), NOISE)
        for key in jax.random.split(KEY, 40)
    ]
    assert_mean([run.bias for run in runs], 1.5**2)
    assert_mean([run.variance for run in runs], 1 / 64)
    assert_mean([run.reconstructed_power for run in runs], 1.5**2 + 1 / 64)


def test_probe_measures_null_space_component():
    images = np.tile([3.0, 1.0], (4, 1))
    result = sr.probe(
        KEY, lambda f: f / 2 + [0, 4], RANK_ONE_OPERATOR, iter([images] * 2), sr.WhiteNoise(0)
    )
    measured = result.null_power, result.null_error, result.spectra.null_power, result.unexplained
    np.testing.assert_allclose(measured, [16, 9, 1, 16 / 25])
    assert_close(result.null_example, [0, 4])


def test_sign_of_gaussian_has_linear_fraction_two_over_pi():
    identity = sr.diagonal(np.ones(200))
    result = sr.probe(KEY, np.sign, identity, sample_normal(20_000, 200), NOISE)
    assert_mean(result.unexplained_per_mode, 1 - 2 / np.pi)
    assert_mean(result.filter, (2 / np.pi / 1.25) ** 0.5)


def test_extra_channel_axis_raises():
    with pytest.raises(ValueError, match="channel axis"):
        sr.probe(KEY, lambda f: f[:, None], RANK_ONE_OPERATOR, np.ones((3, 2)), NOISE)
