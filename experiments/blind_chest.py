"""Compare learning from noisy sinograms alone with training, and with the best FBP window.

python experiments/blind_chest.py TRAINING_SLICES TEST_SLICES

Both files hold 512×512 chest CT in Hounsfield units, of different patients. The data are simulated
at that size, and reconstructed at 256×256.
"""

import sys

import jax
import numpy as np
from best_fbp import compute_least_fbp_errors

import spectralreg as sr

SIZE, TEST_COUNT = 256, 8


def read_slices(path: str) -> np.ndarray:
    is_inside = np.hypot(*(np.indices((512, 512)) - 255.5)) < 254
    return np.float32((sr.read_images(path) + 1024) / 2048) * is_inside


def measure_psnr(train: np.ndarray, test: np.ndarray, view_count: int, level: float) -> list[float]:
    """Return the PSNR of the best FBP, the trained filter and the blind one."""
    geometry = sr.ParallelBeam((SIZE, SIZE), views=view_count, detectors=SIZE, model="strip")
    operator, clean, truth = (
        sr.ContinuousRadon(geometry),
        geometry.refine(2)(test),
        sr.downsample(test, 2),
    )
    noise = sr.WhiteNoise(level * float(clean.mean()))
    data = noise.corrupt(jax.random.key(0), clean)
    is_inside = np.hypot(*(np.indices((SIZE, SIZE)) - (SIZE - 1) / 2)) < SIZE / 2 - 1

    def measure_error(images: np.ndarray) -> float:
        return float(np.mean((np.asarray(images - truth) * is_inside) ** 2))

    models = sr.learn(operator, train, noise, oversampling=2), sr.learn(operator, data=data)
    errors = [
        *compute_least_fbp_errors(geometry, np.asarray(data), [measure_error]),
        *(measure_error(model(data)) for model in models),
    ]
    return [-10 * np.log10(error) for error in errors]


if __name__ == "__main__":
    train, test = map(read_slices, sys.argv[1:])
    train = np.concatenate([train, train[..., ::-1]])
    print(
        "| views | noise | best FBP window | trained | from the data alone |\n|--:|--:|--:|--:|--:|"
    )
    for view_count in (40, 360):
        for level in (0.003, 0.01, 0.03):
            scores = measure_psnr(train, test[:TEST_COUNT], view_count, level)
            print(
                f"| {view_count} | {level:.1%} |",
                *(f"{score:.2f} |" for score in scores),
                flush=True,
            )
