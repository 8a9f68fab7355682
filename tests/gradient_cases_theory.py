"""Functions of a scalar t near 1, by "function:argument", for the theory and the solvers.

Those in `CASES` have a gradient, and those in `FORBIDDEN` raise a `TypeError` instead.
"""

from functools import cache, partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

import spectralreg as sr
from spectralreg import nonlinear

KEY, N = jax.random.key(0), np.arange(1.0, 65)
SIGNAL, NOISE = np.random.default_rng(0).normal(size=(2, 4, 3))
SIGMA, COUNTS, IMAGES = np.array([1.0, 0.6, 0.3]), np.array([4.0, 2.0, 3.0]), np.eye(4)[None]
MATRIX = np.array([[1.0, 0.5, 0.2], [0.1, 1.0, 0.4], [0.3, 0.2, 1.0]])
# The oscillation gives the fitted power laws a nonzero standard error.
WAVE = 1 + 0.01 * (-1) ** N
SUPERVISED, TV = sr.Supervised(), nonlinear.TotalVariation()


def make_spectra(t, sigma_exponent=0.6):
    """Return spectra in which t changes the level and the decay of every sequence."""
    return sr.Spectra(
        t * N ** -(sigma_exponent * t),
        t**2 * WAVE * N ** (-3 * t),
        0.01 * t**3 * N ** (-0.1 * t),
        0.1 * t,
    )


def make_samples(sigma=1.0, signal=1.0, noise=1.0):
    return sr.Samples(sigma * SIGMA, signal * SIGNAL, noise * NOISE)


def sum_leaves(result):
    """Return the sum of all finite floating-point entries of `result`."""
    leaves = jax.tree.leaves(eqx.filter(result, eqx.is_inexact_array))
    return sum(jnp.where(jnp.isfinite(leaf), leaf, 0).sum() for leaf in leaves)


def compute_filter(family):
    return sr.analytic_filter(family, make_spectra(1.0))


def compute_adversarial_loss(
    functional=1.0, clean=1.0, corrupted=1.0, partners=1.0, beta=1.0, times=1.0
):
    arrays = clean * SIGNAL, corrupted * NOISE, partners * SIGNAL[::-1]
    return sr.adversarial_loss(
        lambda u: jnp.cosh(functional * u).sum(), *arrays, beta, times=times * N[:4] / 5
    )


def compute_source_loss(functional=1.0, clean=1.0, corrupted=1.0, to_source=1.0, beta=1.0):
    return sr.source_condition_loss(
        lambda u: jnp.cosh(functional * u).sum(),
        clean * SIGNAL,
        corrupted * NOISE,
        lambda gradient: to_source * gradient,
        beta,
    )


def compute_range_condition(g=1.0, coefficients=1.0):
    return sr.range_condition(N**-g, WAVE * N ** (-2 * coefficients))


def run_solver(solver, operator=1.0, data=1.0, alpha=1.0, tolerance=1.0, regularizer=TV, **options):
    problem = operator * sr.from_matrix(MATRIX), data * COUNTS, regularizer, alpha
    return solver(*problem, tolerance=1e-4 * tolerance, **options).image


def train_unet(network=1.0, images=1.0, noise=1.0):
    unet = nonlinear.UNet(KEY, network * sr.inpainting(np.ones((4, 4))), width=2)
    noise = sr.WhiteNoise(0.1 * noise)
    return nonlinear.train(KEY, unet, images * IMAGES, noise, steps=1, progress=False).layers


@cache
def get_network(network_class):
    """Return a small network with random weights, and units that need no training."""
    with jax.ensure_compile_time_eval():
        network = network_class(KEY, 0.9 * sr.FunctionMap(jnp.cumsum, (4, 4)), width=2)
        generator = np.random.default_rng(0)
        layers = jax.tree.map(lambda w: 0.2 * generator.normal(size=w.shape), network.layers)
        network = eqx.tree_at(lambda net: net.layers, network, layers)
        return network.calibrate_hyperparameters(IMAGES, np.full((1, 16), 0.1))


def apply_network(network_class, data=1.0, operator=1.0):
    network = get_network(network_class)
    network = eqx.tree_at(lambda net: net.operator.factor, network, jnp.asarray(0.9 * operator))
    return network(data * np.sin(N[:16]))


def vary_arguments(name, function, *arguments):
    """Return one case for each keyword of `function` in `arguments`."""
    return {f"{name}:{key}": lambda t, key=key: function(**{key: t}) for key in arguments}


def reduce_results(cases):
    return {name: lambda t, case=case: sum_leaves(case(t)) for name, case in cases.items()}


CASES = reduce_results(
    {
        "Spectra.noise_level:self": lambda t: make_spectra(t).noise_level,
        "Spectra.with_noise_level:noise_level": lambda t: make_spectra(1.0).with_noise_level(t),
        **vary_arguments(
            "power_law",
            partial(sr.power_law, 4, noise_level=0.5),
            "operator_decay",
            "power_decay",
            "noise_level",
            "noise_decay",
        ),
        "sample:spectra": lambda t: sr.sample(KEY, make_spectra(t), 2),
        "analytic_filter:spectra": lambda t: sr.analytic_filter(SUPERVISED, make_spectra(t)),
        "Adversarial:alpha": lambda t: compute_filter(sr.Adversarial(alpha=t)),
        "Adversarial:beta": lambda t: compute_filter(sr.Adversarial(beta=t)),
        "SourceCondition:alpha": lambda t: compute_filter(sr.SourceCondition(alpha=t)),
        "SourceCondition:beta": lambda t: compute_filter(sr.SourceCondition(beta=t)),
        "PostProcessing:noise_scale": lambda t: compute_filter(sr.PostProcessing(t)),
        "PlugAndPlay:step": lambda t: compute_filter(sr.PlugAndPlay(step=t)),
        "PlugAndPlay:noise_scale": lambda t: compute_filter(sr.PlugAndPlay(noise_scale=t)),
        "Bregman:step": lambda t: compute_filter(sr.Bregman(SUPERVISED, 3, t)),
        "tikhonov:singular_values": lambda t: sr.tikhonov(t * SIGMA, 0.1),
        "tikhonov:alpha": lambda t: sr.tikhonov(SIGMA, t),
        "truncated_svd:singular_values": lambda t: sr.truncated_svd(t * SIGMA, 2),
        "landweber:singular_values": lambda t: sr.landweber(t * SIGMA**t, 3),
        "landweber:step": lambda t: sr.landweber(SIGMA, 3, 1.5 * t),
        "risk:g": lambda t: sr.risk(t / N, make_spectra(1.0)),
        "risk:spectra": lambda t: sr.risk(1 / N, make_spectra(t)),
        "reconstructed_power:g": lambda t: sr.reconstructed_power(t * SIGMA, make_samples()),
        "reconstructed_power:source": lambda t: sr.reconstructed_power(1 / N, make_spectra(t)),
        "fit:family": lambda t: sr.fit(sr.Adversarial(t, t**2), make_samples()).filter,
        "fit:samples": lambda t: sr.fit(sr.Bayes(), make_samples(t, t**2, t**-1)).filter,
        "fit:samples, with an optimizer": lambda t: (
            sr.fit(SUPERVISED, make_samples(t, t**2, t**-1), optimizer=optax.sgd(0.5)).filter
        ),
        **vary_arguments(
            "adversarial_loss",
            compute_adversarial_loss,
            *("functional", "clean", "corrupted", "partners", "beta", "times"),
        ),
        **vary_arguments(
            "source_condition_loss",
            compute_source_loss,
            *("functional", "clean", "corrupted", "to_source", "beta"),
        ),
        **vary_arguments("range_condition", compute_range_condition, "g", "coefficients"),
        "continuity:family": lambda t: sr.continuity(sr.Adversarial(t), make_spectra(1.0)),
        "continuity:spectra": lambda t: sr.continuity(SUPERVISED, make_spectra(t)),
        "assumptions:spectra": lambda t: sr.assumptions(make_spectra(t)).norm_bound,
        "infinite_limit:spectra": lambda t: sr.infinite_limit(SUPERVISED, make_spectra(t)),
        "convergence:spectra": lambda t: sr.convergence(SUPERVISED, make_spectra(t)),
        "convergence:noise_levels": lambda t: sr.convergence(
            SUPERVISED, make_spectra(1.0), t * np.array([0.1, 0.05])
        ),
        "mismatch:trained": lambda t: sr.mismatch(make_spectra(1.1 * t), make_spectra(1.0)),
        "mismatch:actual": lambda t: sr.mismatch(make_spectra(1.1), make_spectra(t)),
        "continuum_spectra:spectra": lambda t: sr.continuum_spectra(
            sr.ParallelBeam((4, 4), views=3), make_spectra(t)
        ),
        "excess_risk:spectra": lambda t: sr.excess_risk(make_spectra(t), 10),
        "excess_risk:count": lambda t: sr.excess_risk(make_spectra(1.0), 10 * t),
        "generalization:spectra": lambda t: sr.generalization(KEY, make_spectra(t), 6, trials=4),
        "Generalization.quantile:level": lambda t: sr.generalization(
            KEY, make_spectra(1.0), 6, trials=4
        ).quantile(0.45 * t),
        "mlem:data": lambda t: nonlinear.mlem(sr.from_matrix(MATRIX), COUNTS**t, 3),
        "mlem:operator": lambda t: nonlinear.mlem(t * sr.from_matrix(MATRIX), COUNTS, 3),
        **vary_arguments("UNet", partial(apply_network, nonlinear.UNet), "data", "operator"),
    }
)

FORBIDDEN = reduce_results(
    {
        "truncated_svd:rank": lambda t: sr.truncated_svd(SIGMA, 2.5 * t),
        "landweber:iterations": lambda t: sr.landweber(SIGMA, 3 * t),
        "images_needed:spectra": lambda t: 1.0 * sr.images_needed(make_spectra(t), 0.1),
        "images_needed:share": lambda t: 1.0 * sr.images_needed(make_spectra(1.0), 0.1 * t),
        "Fit.losses:samples": lambda t: sr.fit(SUPERVISED, make_samples(noise=t)).losses,
        "Fit.error:samples": lambda t: sr.fit(SUPERVISED, make_samples(noise=t)).error,
        **vary_arguments(
            "solve", partial(run_solver, nonlinear.solve), "operator", "data", "alpha", "tolerance"
        ),
        "solve:start": lambda t: run_solver(nonlinear.solve, start=t * COUNTS),
        "solve:regularizer": lambda t: run_solver(nonlinear.solve, regularizer=lambda u: t * u @ u),
        **vary_arguments(
            "bregman", partial(run_solver, nonlinear.bregman), "operator", "data", "alpha"
        ),
        "bregman:noise": lambda t: run_solver(nonlinear.bregman, noise=sr.WhiteNoise(t)),
        "TotalGeneralizedVariation:ratio": lambda t: nonlinear.TotalGeneralizedVariation(t).ratio,
        **vary_arguments("train", train_unet, "network", "images", "noise"),
        "AdversarialRegularizer:data": partial(apply_network, nonlinear.AdversarialRegularizer),
    }
)
