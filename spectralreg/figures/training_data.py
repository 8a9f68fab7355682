"""Training images, and their sinograms at each noise level."""

import math

import jax
import numpy as np
from matplotlib.figure import Figure

import spectralreg as sr
from spectralreg.figures.experiment import NOISE_LEVELS, Experiment
from spectralreg.figures.layout import create_panels, format_noise_level
from spectralreg.figures.result import STANDARD_ERRORS, Claim, Result, compute_standard_error
from spectralreg.plotting import plot_image

_PLOTTED_IMAGE_COUNT = 3


def compute_result(experiment: Experiment) -> Result:
    train = experiment.train_test_split[0]
    images = train[np.linspace(0, len(train) - 1, _PLOTTED_IMAGE_COUNT).astype(int)]
    clean_data = experiment.operator(images)
    sinograms = np.stack(
        [
            sr.WhiteNoise(level).corrupt(jax.random.key(10 + index), clean_data)
            for index, level in enumerate(NOISE_LEVELS)
        ]
    )
    deviations = (sinograms - np.asarray(clean_data)).std(axis=(1, 2, 3))
    claims = [
        Claim(
            f"deviation of the noise at {format_noise_level(level)}",
            level,
            deviation,
            STANDARD_ERRORS * level / math.sqrt(2 * clean_data.size),
        )
        for level, deviation in zip(NOISE_LEVELS[1:], deviations[1:], strict=True)
    ]
    moments = {"mean pixel": train.mean(axis=(1, 2)), "mean square": (train**2).mean(axis=(1, 2))}
    if experiment.is_published:
        for (name, values), reference in zip(moments.items(), (0.056, 0.042), strict=True):
            # The references are rounded to three decimals.
            tolerance = STANDARD_ERRORS * compute_standard_error(values) + 0.0005
            claims.append(Claim(f"{name} of the ellipses", reference, values.mean(), tolerance))
    numbers = {"noise_levels": NOISE_LEVELS, "measured_deviations": deviations}
    numbers |= {name: values.mean() for name, values in moments.items()}
    return Result(numbers, claims, {"images": images, "sinograms": sinograms})


def draw_figure(result: Result) -> Figure:
    figure, axes = create_panels(_PLOTTED_IMAGE_COUNT, 1 + len(NOISE_LEVELS), 4.7)
    images, sinograms = result.plot_data["images"], result.plot_data["sinograms"]
    limits, detector_count = (0, sinograms[0].max()), sinograms.shape[-1]
    for row, (image_ax, *sinogram_axes) in enumerate(axes):
        plot_image(images[row], "" if row else "image", limits=(0, 1), ax=image_ax)
        for ax, level, sinogram in zip(sinogram_axes, NOISE_LEVELS, sinograms[:, row], strict=True):
            plot_image(sinogram, "" if row else format_noise_level(level), limits=limits, ax=ax)
            ax.images[0].set_extent((-0.5, detector_count - 0.5, 180, 0))
            ax.set_aspect(detector_count / 180)
        sinogram_axes[0].set(yticks=[0, 90, 180], ylabel="angle (°)")
    for ax in axes[-1, 1:]:
        ax.set(xticks=[0, detector_count // 2, detector_count - 1], xlabel="detector")
    colorbar_options = {"location": "bottom", "pad": 0.02}
    figure.colorbar(
        axes[0, 0].images[0], ax=axes[:, 0], label="pixel value", aspect=12, **colorbar_options
    )
    figure.colorbar(
        axes[0, 1].images[0], ax=axes[:, 1:], label="line integral", aspect=55, **colorbar_options
    )
    return figure
