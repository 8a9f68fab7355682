"""Fit a method to a prepared scan, and apply it to the scan's rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import psutil

from spectralreg._checks import validate_choice
from spectralreg._memory import get_host_memory_limit
from spectralreg.operators.tomography.circulant import find_circulant_layout
from spectralreg.operators.tomography.harmonics import estimate_factorization_bytes
from spectralreg.operators.tomography.projector import Projector
from spectralreg.scans.methods.base import Method, Problem, make_disc_mask
from spectralreg.scans.methods.filtered_backprojection import make_fbp_method
from spectralreg.scans.methods.gaussian import make_gaussian_method
from spectralreg.scans.methods.spectral import make_spectral_method
from spectralreg.scans.methods.total_variation import make_tv_method
from spectralreg.scans.methods.wiener import make_wiener_method
from spectralreg.scans.preparation import PreparedScan
from spectralreg.scans.truncation import Padding, measure_truncation
from spectralreg.scans.view_spectrum import ViewSpectrum, estimate_view_spectrum

METHODS: dict[str, Callable[[Problem], Method]] = {
    "spectral": make_spectral_method,
    "gaussian": make_gaussian_method,
    "wiener": make_wiener_method,
    "fbp": make_fbp_method,
    "tv": make_tv_method,
}
_MAX_BATCH_SIZE, _MAX_BATCH_PIXELS = 32, 2**24


class ScanReconstructor(NamedTuple):
    """A `method` for `scan`, behind its `padding` if the views are truncated."""

    scan: PreparedScan
    padding: Padding | None
    spectrum: ViewSpectrum
    method: Method
    findings: dict[str, str]

    def reconstruct_batch(self, sinograms: np.ndarray) -> np.ndarray:
        """Return the slices of clean `sinograms`, which are zero outside the field of view."""
        geometry, views = self.scan.geometry, jnp.asarray(sinograms)
        if self.padding is None:
            images = self.method.reconstruct(views)
        else:
            images = self.method.reconstruct(self.padding.pad_views(views))
            images += self.padding.reconstruct_remainder(views)
        mask = make_disc_mask(geometry.image_shape, geometry.outer_radius)
        return np.asarray(images, np.float32) * np.float32(mask / self.scan.pixel_size)

    def iterate_slices(self) -> Iterator[np.ndarray]:
        """Yield the slices of all selected rows, in batches."""
        row_count, geometry = len(self.scan.rows), self.scan.geometry
        pixel_count = max(geometry.image_shape[0], 2 * geometry.outer_radius) ** 2
        batch_count = -(
            -row_count // int(np.clip(_MAX_BATCH_PIXELS // pixel_count, 1, _MAX_BATCH_SIZE))
        )
        batch_size = -(-row_count // batch_count)
        for batch in self.scan.iterate_batches(batch_size):
            # Batches of one size are compiled once.
            padded = np.pad(batch, [(0, batch_size - len(batch)), (0, 0), (0, 0)])
            yield self.reconstruct_batch(padded)[: len(batch)]


def fit_reconstructor(scan: PreparedScan) -> ScanReconstructor:
    options, geometry, samples = scan.cleaner.options, scan.geometry, scan.samples
    truncation = measure_truncation(geometry, samples)
    padding = Padding(geometry) if options.pad or (truncation and options.pad is None) else None
    edge = f"the views end at {truncation:.1%} of their peak" if truncation else "none found"
    findings = {"Truncation": f"{edge}, {'padded (--no-pad)' if padding else 'not padded (--pad)'}"}
    if padding is not None:
        geometry, samples = padding.geometry, np.asarray(padding.pad_views(jnp.asarray(samples)))

    spectrum = estimate_view_spectrum(samples, geometry.degrees, options.noise)
    findings["Noise"] = f"{spectrum.noise_variance**0.5:.3g} RMS in a line integral (--noise)"
    name, reason = validate_choice(options.method, ("auto", *METHODS), "--method"), ""
    if name == "auto":
        name, reason = _select_method(geometry)
    method = METHODS[name](Problem(geometry, samples, spectrum, options))
    findings["Method"] = f"{name}: {method.description}{reason} (--method)"
    return ScanReconstructor(scan, padding, spectrum, method, findings)


def _select_method(geometry: Projector) -> tuple[str, str]:
    """Return the default method, and a clause that says why if it is not the spectral filter."""
    if (layout := find_circulant_layout(geometry)) is None:
        return "gaussian", ", because the views are uneven or leave a wedge"
    available = min(psutil.virtual_memory().available, get_host_memory_limit().size)
    if (size := estimate_factorization_bytes(layout)) > 0.8 * available:
        return "wiener", f", because the SVD would need {size / 2**30:.1f} GiB of memory"
    return "spectral", ""
