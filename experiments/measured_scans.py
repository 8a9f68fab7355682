"""Compare `spectralreg ct` with the best FBP window on measured scans that are degraded.

python experiments/measured_scans.py DATA_DIRECTORY [SCAN...]

The directory holds tooth/tooth.h5 (TomoPy), dendrite/RealDataDend.mat (ToMoBAR), and
pet/phan_trans.mat with pet/phan_blank.mat (MIRTdata).
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from best_fbp import compute_least_fbp_errors

import spectralreg as sr
from spectralreg import commands
from spectralreg.scans.options import ScanOptions
from spectralreg.scans.preparation import PreparedScan, prepare_scan


def read_tooth(directory: Path) -> tuple[np.ndarray, np.ndarray]:
    names = "data", "data_white", "data_dark", "theta"
    *counts, degrees = (
        sr.read_images(directory / "tooth/tooth.h5", f"exchange/{name}") for name in names
    )
    return sr.line_integrals(*counts)[:, 0], degrees


def read_dendrite(directory: Path) -> tuple[np.ndarray, np.ndarray]:
    sinogram, radians = (
        sr.read_images(directory / "dendrite/RealDataDend.mat", key)
        for key in ("sinoRD", "anglesRad")
    )
    return sinogram.T.astype(float), np.degrees(radians.ravel().astype(float))


def read_pet(directory: Path) -> tuple[np.ndarray, np.ndarray]:
    counts, blank = (
        sr.read_images(directory / f"pet/phan_{name}.mat", "test").T for name in ("trans", "blank")
    )
    return np.log(blank.clip(1) / counts.clip(1)), np.arange(len(counts)) * 180 / len(counts)


SCANS = {"tooth": read_tooth, "dendrite": read_dendrite, "PET": read_pet}


def reconstruct_quietly(sinogram: np.ndarray, degrees: np.ndarray, **options: object) -> np.ndarray:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return commands.reconstruct_scan(sinogram, degrees=degrees, **options)


def prepare_sinogram(sinogram: np.ndarray, **options: object) -> PreparedScan:
    return prepare_scan(sinogram, ScanOptions(**options), None, contextlib.ExitStack())


def make_error_metric(reference: np.ndarray, radius: float) -> Callable[[np.ndarray], float]:
    is_inside = np.hypot(*(np.indices(reference.shape) - (len(reference) - 1) / 2)) < radius
    norm = np.linalg.norm(reference[is_inside])
    return lambda image: np.linalg.norm((image - reference)[is_inside]) / norm


def compare_methods(sinogram: np.ndarray, degrees: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield for each trial the relative errors of the best FBP and of the default method.

    The first pair is against FBP of the whole scan. The second is against FBP of the views that
    the trial leaves out, if there are any. FBP gets the same axis and repairs as the default.
    """
    # One axis keeps all slices registered with the references.
    offset = float(prepare_sinogram(sinogram, degrees=degrees).geometry.axis_offset)
    radius = 0.95 * (sinogram.shape[1] / 2 - abs(offset))
    noise = np.random.default_rng(0).normal(size=sinogram.shape) * np.sqrt(np.mean(sinogram**2))
    trials = {f"1/{step} of the views": (step, 0) for step in (2, 4)}
    trials |= {f"{level:.0%} noise added": (1, level) for level in (0.05, 0.5)}
    for name, (step, level) in trials.items():
        is_used = np.arange(len(degrees)) % step == 0
        references = [
            reconstruct_quietly(sinogram[views], degrees[views], axis_offset=offset, method="fbp")
            for views in (slice(None), ~is_used)[: 1 + (step > 1)]
        ]
        metrics = [make_error_metric(reference, radius) for reference in references]
        values, angles = (sinogram + level * noise)[is_used], degrees[is_used]
        scan = prepare_sinogram(values, degrees=angles, axis_offset=offset)
        image = reconstruct_quietly(values, angles, axis_offset=offset)
        fbp_errors = compute_least_fbp_errors(scan.geometry, scan.samples[0], metrics)
        yield name, np.ravel([fbp_errors, [metric(image) for metric in metrics]], "F")


if __name__ == "__main__":
    print("| scan | trial | best FBP | `ct` | best FBP | `ct` |\n|---|---|--:|--:|--:|--:|")
    for scan in sys.argv[2:] or SCANS:
        for trial, errors in compare_methods(*SCANS[scan](Path(sys.argv[1]))):
            cells = [f"{error:.1%} |" for error in errors] + ["|"] * (4 - len(errors))
            print(f"| {scan} | {trial} |", *cells, flush=True)
