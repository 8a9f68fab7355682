"""The published CT panels at 512×512, on the SVD without pixels."""

import jax
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import spectralreg as sr
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.plotting import plot_image

_SIZE, _VIEW_COUNT, _TRAINING_IMAGE_COUNT, _TEST_IMAGE_COUNT = 512, 720, 32, 6
_METHODS = "FBP", "Tikhonov", "learned", "learned from the data alone"
_DETAIL = slice(176, 336)
# Learning without images may lose this many dB.
_MAX_BLIND_LOSS = 0.3


@jax.enable_x64(False)
def compute_result(_: Experiment) -> Result:
    geometry = sr.ParallelBeam(
        (_SIZE, _SIZE), views=_VIEW_COUNT, detectors=_SIZE, pixel_size=1 / _SIZE, model="strip"
    )
    operator = sr.ContinuousRadon(geometry)
    train = sr.ellipses(jax.random.key(1), _TRAINING_IMAGE_COUNT, geometry.image_shape)
    unit_spectra = sr.measure_spectra(operator, train, sr.WhiteNoise(1.0))
    fine_images = sr.ellipses(jax.random.key(2), _TEST_IMAGE_COUNT, (2 * _SIZE, 2 * _SIZE))
    truth, clean = sr.downsample(fine_images, 2), geometry.refine(2)(fine_images)
    # FBP is wrong outside the field of view, where the other methods give zero.
    is_inside = np.hypot(*(np.indices(geometry.image_shape) - (_SIZE - 1) / 2)) < _SIZE / 2 - 1
    tikhonov = sr.tikhonov(operator.singular_values, np.append(0, np.geomspace(1e-5, 1, 58)))

    errors, examples = [], []
    for index, level in enumerate(NOISE_LEVELS):
        data = clean + level * jax.random.normal(jax.random.key(index), clean.shape)
        # Without noise, the round-off of the data still limits the inversion.
        spectra = unit_spectra.with_noise_level(max(level, 1e-5))
        filters = (
            tikhonov[np.argmin(sr.risk(tikhonov, spectra).total)],
            sr.analytic_filter(sr.Supervised(), spectra),
            sr.learn(operator, data=data).filter,
        )
        filtered = sr.reconstruct(operator, np.stack(filters)[:, None], data)
        ramp = np.asarray(sr.fbp(geometry, data)) * is_inside
        estimates = np.concatenate([ramp[None], np.asarray(filtered)])
        errors.append(np.asarray(sr.mse(estimates, truth, axis=(-2, -1))))
        examples.append(estimates[:, 0, _DETAIL, _DETAIL])
    psnr: dict[str, np.ndarray] = {
        method: -10 * np.log10(np.stack(errors)[:, index]) for index, method in enumerate(_METHODS)
    }
    numbers = {
        "noise_levels": NOISE_LEVELS,
        "psnr": {method: values.mean(axis=1) for method, values in psnr.items()},
        "psnr_of_the_image_shown": {method: values[:, 0] for method, values in psnr.items()},
    }
    return Result(
        numbers,
        _make_claims(psnr),
        {"truth": np.asarray(truth[0]), "details": np.stack(examples, 1)},
    )


def _make_claims(psnr: dict[str, np.ndarray]) -> list[Claim]:
    claims = []
    for index, level in enumerate(NOISE_LEVELS[1:], start=1):
        fbp, tikhonov, learned, blind = (values[index] for values in psnr.values())
        at_level = f"at {format_noise_level(level)} (dB)"
        for name, baseline in (("FBP", fbp), ("Tikhonov", tikhonov)):
            margin = STANDARD_ERRORS * compute_standard_error(learned - baseline)
            claims.append(
                Claim(
                    f"{name} is below learned {at_level}",
                    learned.mean(),
                    baseline.mean(),
                    margin,
                    "<",
                )
            )
        claims.append(
            Claim(
                f"loss without images {at_level}", _MAX_BLIND_LOSS, np.mean(learned - blind), 0, "<"
            )
        )
    return claims


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(len(_METHODS), 1 + len(NOISE_LEVELS), 6.4)
    truth, start, size = result.plot_data["truth"], _DETAIL.start, _DETAIL.stop - _DETAIL.start
    plot_image(truth, f"truth, {_SIZE}×{_SIZE}", limits=(0, 1), ax=axes[0, 0])
    axes[0, 0].add_patch(
        Rectangle((start, start), size, size, fill=False, color="C1", linewidth=0.6)
    )
    plot_image(truth[_DETAIL, _DETAIL], "detail", limits=(0, 1), ax=axes[1, 0])
    for row, method in enumerate(_METHODS):
        scores = result.numbers["psnr_of_the_image_shown"][method]
        for ax, level, detail, psnr in zip(
            axes[row, 1:], NOISE_LEVELS, result.plot_data["details"][row], scores, strict=True
        ):
            plot_image(detail, "" if row else format_noise_level(level), limits=(0, 1), ax=ax)
            ax.set_xlabel(f"{psnr:.1f} dB", labelpad=2)
        axes[row, 1].set_ylabel(method.replace("from ", "from\n"))
    for ax in axes[2:, 0]:
        ax.set_axis_off()
    colorbar_ax = axes[2, 0].inset_axes((0, 0.85, 1, 0.08))
    figure.colorbar(
        axes[0, 0].images[0], cax=colorbar_ax, orientation="horizontal", label="pixel value"
    )
    return figure
