"""Measure the fraction of test-image pixels that the 95% intervals cover.

python experiments/interval_coverage.py [TRAIN TEST]

The optional files TRAIN and TEST are stacks of real CT slices, 128×128 in Hounsfield units.
"""

import sys

import jax
import numpy as np

import spectralreg as sr


def format_coverage(operator: sr.Operator, train: np.ndarray, test: np.ndarray) -> str:
    noise = sr.WhiteNoise(0.01)
    model = sr.learn(operator, train, noise)
    errors = model(noise.corrupt(jax.random.key(0), operator(test))) - test
    is_covered = np.asarray(abs(errors) <= 1.96 * sr.pixel_deviation(model))
    gradient_norm = np.hypot(*np.gradient(test, axis=(1, 2)))
    is_edge = gradient_norm >= np.quantile(gradient_norm, 0.95)
    return f"{is_covered.mean():.1%} ({is_covered[is_edge].mean():.0%})"


white_noise = jax.random.normal(jax.random.key(1), (2, 2000, 64, 64))
datasets = {
    "Gaussian fields": sr.convolution(sr.gaussian_kernel(1), (64, 64))(white_noise),
    "ellipses": sr.ellipses(jax.random.key(2), 4000).reshape(white_noise.shape),
}
if sys.argv[1:]:
    datasets["chest CT"] = [
        sr.downsample((sr.read_images(path) + 1024.0) / 2048, 2) for path in sys.argv[1:]
    ]

operators = [sr.radon(sr.ParallelBeam((64, 64), views=n, pixel_size=1 / 64)) for n in (256, 32)]
print("| images | 256 views | 32 views |\n|---|---|---|")
for name, stacks in datasets.items():
    cells = (format_coverage(operator, *map(np.asarray, stacks)) for operator in operators)
    print(f"| {name} | {' | '.join(cells)} |")
