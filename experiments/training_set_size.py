"""Compare `images_needed` with the excess risk on another patient's chest CT.

python experiments/training_set_size.py TRAIN TEST

The two files are stacks of CT slices, 128×128 in Hounsfield units.
"""

import sys

import numpy as np

import spectralreg as sr

operator = sr.radon(sr.ParallelBeam((64, 64), views=256, pixel_size=1 / 64))
noise, rng = sr.WhiteNoise(0.005), np.random.default_rng(0)
train, test = (sr.downsample((sr.read_images(path) + 1024.0) / 2048, 2) for path in sys.argv[1:])
model, test_spectra = sr.learn(operator, train, noise), sr.measure_spectra(operator, test, noise)
count = int(sr.images_needed(model.spectra, 0.02))


def measure_excess(indices: np.ndarray) -> float:
    filters = np.stack([sr.learn(operator, train[indices], noise).filter, model.filter])
    subset_risk, full_risk = sr.risk(filters, test_spectra).total
    return float(subset_risk / full_risk - 1)


subsets = {
    "random": [rng.choice(len(train), count) for _ in range(20)],
    "adjacent": [first + np.arange(count) for first in range(0, 200, 10)],
}
for name, selections in subsets.items():
    print(f"{count} {name} slices: excess risk {np.mean([*map(measure_excess, selections)]):.1%}")
