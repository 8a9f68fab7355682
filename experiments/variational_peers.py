"""Benchmarks of total variation against its peers, as the time to the same objective value."""

import bisect
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
import odl
import pylops
from skimage.data import camera
from skimage.restoration import denoise_tv_chambolle
from timing import Row, benchmark_interleaved, time_call

import spectralreg as sr
from spectralreg import nonlinear

_TOLERANCES = (1e-4, 1e-3)
_ITERATION_COUNTS = np.geomspace(20, 1000, 63).astype(int)


def _compute_objective(
    forward: Callable, data: np.ndarray, alpha: float, image: np.ndarray
) -> float:
    image = np.asarray(image, float)
    differences = [np.diff(image, axis=axis, append=np.take(image, [-1], axis)) for axis in (0, 1)]
    return np.sum((forward(image) - data) ** 2, dtype=float) + alpha * np.hypot(*differences).sum()


def _make_solver_and_criterion(
    operator: sr.LinearMap, data: np.ndarray, alpha: float, tolerance: float
) -> tuple[Callable, Callable]:
    """Return spectralreg's solver, and a predicate for images that attain its objective value."""
    problem = operator, data, nonlinear.TotalVariation(), alpha
    solver = partial(nonlinear.solve, *problem, tolerance=tolerance)
    objective = partial(_compute_objective, lambda image: np.asarray(operator(image)), data, alpha)
    target_objective = objective(solver().image)
    return solver, lambda image: objective(image) <= target_objective


def benchmark_denoising() -> Iterator[Row]:
    """Benchmark TV denoising. scikit-image runs the minimum sufficient number of iterations."""
    for size, tolerance in itertools.product((128, 512), _TOLERANCES):
        clean = sr.downsample(camera() / np.float32(255), 512 // size)
        data = np.asarray(sr.WhiteNoise(0.1).corrupt(jax.random.key(0), clean))
        solve, has_converged = _make_solver_and_criterion(
            sr.diagonal(np.ones(data.shape)), data, 0.2, tolerance
        )
        runs = [partial(denoise_tv_chambolle, data, 0.1, 0, count) for count in _ITERATION_COUNTS]
        run_index = bisect.bisect(
            runs, False, key=lambda run, criterion=has_converged: criterion(run())
        )
        run_peer, peer = runs[min(run_index, len(runs) - 1)], "scikit-image"
        peer += ", still short of it" * (run_index == len(runs))
        job = f"TV denoising {size}×{size}, to {tolerance:g}"
        yield Row(job, benchmark_interleaved(solve, round_count=3)[0], peer, time_call(run_peer)[0])


def benchmark_total_variation_ct() -> Iterator[Row]:
    """Benchmark TV CT against ODL's PDHG on ASTRA's line projector.

    PDHG uses the best of four step ratios, and stops once it attains the target objective value.
    """
    for size, views in ((64, 32), (128, 48)):
        # An even detector count avoids rays along pixel borders, which ASTRA assigns to one pixel.
        geometry = sr.ParallelBeam((size, size), views=views, detectors=3 * size // 2)
        clean = geometry(sr.ellipses(jax.random.key(0), 1, (size, size))[0])
        data, alpha = np.asarray(sr.WhiteNoise(0.64).corrupt(jax.random.key(1), clean)), 6.0
        solve, has_converged = _make_solver_and_criterion(geometry, data, alpha, _TOLERANCES[0])
        solve_odl = _make_odl_solver(geometry, data, alpha)
        best_count, step_ratio = 1500, None
        for trial_ratio in (10, 30, 3, 100):
            if (iteration_count := solve_odl(trial_ratio, best_count, has_converged)) < best_count:
                best_count, step_ratio = iteration_count, trial_ratio
        assert step_ratio is not None
        peer_seconds = time_call(solve_odl, step_ratio, best_count)[0]
        seconds = benchmark_interleaved(solve, round_count=2)[0]
        yield Row(f"TV CT {size}×{size}", seconds, "ODL on ASTRA", peer_seconds)


def _make_odl_solver(
    geometry: sr.ParallelBeam, data: np.ndarray, alpha: float
) -> Callable[..., int]:
    shape, angles = geometry.image_shape, np.radians(geometry.degrees)
    astra = pylops.medical.CT2D(shape, 1.0, data.shape[1], angles, "cpu", projector_type="line")
    images, sinograms = (
        odl.uniform_discr([0, 0], s, s, dtype="float32") for s in (shape, data.shape)
    )

    class PylopsAdapter(odl.Operator):
        def __init__(self, operator: pylops.LinearOperator, *spaces: odl.Set) -> None:
            super().__init__(*spaces, linear=True)
            self.operator = operator

        def _call(self, x: odl.DiscretizedSpaceElement) -> np.ndarray:
            return self.operator @ x.asarray()

        @property
        def adjoint(self) -> odl.Operator:
            return PylopsAdapter(self.operator.H, self.range, self.domain)

    projector = PylopsAdapter(astra, images, sinograms)
    gradient = odl.Gradient(images, pad_mode="symmetric")
    norm = float(sr.radon(geometry).singular_values[0])
    # Both blocks are scaled to the same norm, because PDHG is much slower otherwise.
    scale = norm / 8**0.5
    stacked_operator = odl.BroadcastOperator(projector, scale * gradient)
    terms = odl.functionals.SeparableSum(
        odl.functionals.L2NormSquared(sinograms).translated(data.copy()),
        alpha / scale * odl.functionals.GroupL1Norm(gradient.range),
    )

    def run_pdhg(
        step_ratio: float, max_iterations: int, has_converged: Callable | None = None
    ) -> int:
        image, steps = images.zero(), itertools.count(1)

        def check_convergence(image: odl.DiscretizedSpaceElement) -> None:
            if has_converged and (step := next(steps)) % 10 == 0 and has_converged(image.asarray()):
                raise StopIteration(step)

        zero, step = odl.functionals.ZeroFunctional(images), 1 / (2**0.5 * norm)
        try:
            odl.solvers.pdhg(
                image,
                zero,
                terms,
                stacked_operator,
                max_iterations,
                step / step_ratio,
                step * step_ratio,
                callback=check_convergence,
            )
        except StopIteration as stop:
            return stop.value
        return max_iterations

    return run_pdhg
