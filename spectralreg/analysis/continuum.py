"""CT spectra in units that do not depend on the grid."""

import math

from spectralreg.operators.tomography.projector import Projector
from spectralreg.theory.spectra import Spectra, check_spectra


def continuum_spectra(geometry: Projector, spectra: Spectra) -> Spectra:
    """Convert CT spectra from sums to integrals, so that different resolutions can be compared.

    Images are measured in L² of the plane, and sinograms in L² of the detector offsets and a half
    turn of evenly spaced angles. The same δ then corresponds to more noise per entry in a finer
    scan.

    Args:
        geometry: the projector, whose `pixel_size`, `detector_size` and `views` define the units.
        spectra: σ, Π and Δ for the discrete inner products.

    Returns:
        The spectra with Π and `null_power` multiplied by the pixel area A, Δ by the ray area
        B = `detector_size` · π / `views`, and σ by √(B/A).

    Raises:
        TypeError: if `geometry` is not a CT projector such as `ParallelBeam`, or `spectra` is not a
            `Spectra`.

    Examples:
        >>> geometry = sr.ParallelBeam((4, 4), views=8, pixel_size=0.5)
        >>> spectra = sr.Spectra(np.array([2.0, 1.0]), np.array([8.0, 4.0]), 1.0)
        >>> print(sr.continuum_spectra(geometry, spectra).power)
        [2. 1.]
    """
    if not isinstance(geometry, Projector):
        raise TypeError(
            f"geometry must be a ParallelBeam or a FanBeam, got {type(geometry).__name__}. "
            "For a CT operator, pass its .geometry."
        )
    check_spectra(spectra)
    pixel_area = geometry.pixel_size**2
    ray_area = geometry.detector_size * math.pi / geometry.views
    return Spectra(
        spectra.singular_values * (ray_area / pixel_area) ** 0.5,
        spectra.power * pixel_area,
        spectra.noise_power * ray_area,
        spectra.null_power * pixel_area,
    )
