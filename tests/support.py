"""Strategies and reference computations used by several test modules."""

import math

import jax
import numpy as np
import pytest
from hypothesis import strategies as st

import spectralreg as sr

# Shapes are fixed, so that each function compiles once for all examples.
MODES = 12
# These are float32, so that they do not promote the dtype in float32 tests.
ALPHA, BETA = np.float32([0.75, 2])
FAMILIES = {
    "supervised": sr.Supervised(),
    "bayes": sr.Bayes(),
    "adversarial": sr.Adversarial(ALPHA, BETA),
    "paired": sr.Adversarial(ALPHA, BETA, paired=True),
    "source": sr.SourceCondition(ALPHA, BETA),
}


def log_uniform_floats(low, high):
    return st.floats(low, high).map(lambda exponent: 10.0**exponent)


def positive_sequences(low=-3, high=1):
    return st.lists(log_uniform_floats(low, high), min_size=MODES, max_size=MODES).map(np.array)


any_spectra = st.builds(
    sr.Spectra, positive_sequences(), positive_sequences(), positive_sequences()
)
keys = st.integers(0, 2**20).map(jax.random.key)
distributions = st.sampled_from(["gaussian", "uniform", "laplace", "rademacher"])


def unpack_spectra(spectra):
    return map(np.asarray, (spectra.singular_values, spectra.power, spectra.noise_power))


def make_power_law_spectra(modes, a, b, level=1.0, c=0.0):
    return sr.power_law(modes, operator_decay=a, power_decay=b, noise_level=level, noise_decay=c)


def compute_optimal_filter(spectra):
    return np.asarray(sr.analytic_filter(sr.Supervised(), spectra))


def assert_mean(samples, expected):
    """Assert that the mean of `samples` is `expected` within five standard errors and round-off."""
    samples = np.asarray(samples)
    standard_error = samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    assert np.all(
        abs(samples.mean(axis=0) - expected) <= 5 * standard_error + 1e-11 * abs(expected)
    )


def assert_close(actual, expected, tolerance=1e-12):
    """Assert equal shapes, and differences of at most `tolerance * abs(expected).max()`."""
    expected = np.asarray(expected)
    assert np.shape(actual) == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * abs(expected).max())


def to_dense_matrix(linear_map):
    """Return the matrix of `linear_map`, computed by applying it to the unit vectors."""
    size = math.prod(linear_map.image_shape)
    columns = linear_map(np.eye(size).reshape(size, *linear_map.image_shape))
    return np.asarray(columns).reshape(size, -1).T


def sample_normal(*shape, seed=0, dtype=float):
    values = np.random.default_rng(seed).normal(size=(2, *shape))
    return values[0] + 1j * values[1] if dtype is complex else values[0].astype(dtype)


def import_or_skip(module):
    """Return `module`, or skip the test where it is not installed."""
    return pytest.importorskip(module, reason=f"{module} is not installed (no Python 3.15 build)")


# Each row is (x, y, radius, value), with lengths as fractions of the object's radius.
DISCS = np.array(
    [
        [0.04, -0.03, 0.93, 0.5],
        [0.4, 0.3, 0.25, 0.5],
        [-0.45, 0.1, 0.2, -0.3],
        [0.0, -0.55, 0.12, 1.0],
        [-0.1, 0.55, 0.06, 0.8],
    ]
)


def project_discs(geometry, radius, discs=DISCS, lines_per_detector=8):
    """Return the mean chord lengths of `discs` over each detector, without a pixel grid."""
    fractions = (np.arange(lines_per_detector) + 0.5) / lines_per_detector - 0.5
    columns = np.arange(geometry.detectors)[:, None] + fractions
    offsets = (
        columns - (geometry.detectors - 1) / 2 - geometry.axis_offset
    ) * geometry.detector_size
    angles = np.radians(geometry.degrees)[:, None, None]
    if isinstance(geometry, sr.FanBeam):
        fan_angles = np.arctan(offsets / (geometry.source_distance + geometry.detector_distance))
        angles, offsets = angles - fan_angles, geometry.source_distance * np.sin(fan_angles)
    sinogram = 0
    for x, y, size, value in np.asarray(discs) * [radius, radius, radius, 1]:
        distances = x * np.cos(angles) + y * np.sin(angles) - offsets
        sinogram += 2 * value * np.sqrt((size**2 - distances**2).clip(0)).mean(axis=-1)
    return sinogram


def render_discs(size, radius, discs=DISCS):
    """Return the pixel means of `discs` on a square grid of unit pixels."""
    x = (np.arange(8 * size) + 0.5) / 8 - size / 2
    image = sum(
        value * (np.hypot(x - center_x, -x[:, None] - center_y) < disc_radius)
        for center_x, center_y, disc_radius, value in np.asarray(discs)
        * [radius, radius, radius, 1]
    )
    return image.reshape(size, 8, size, 8).mean(axis=(1, 3))


def compute_best_fbp_error(geometry, sinogram, measure_error):
    """Return the least error among the standard windows and 14 cut-offs."""
    return min(
        measure_error(np.asarray(sr.fbp(geometry, sinogram, window, cutoff)))
        for window in ("ramp", "shepp-logan", "cosine", "hann")
        for cutoff in np.geomspace(0.1, 2, 14)
    )
