import numpy as np
import pytest
from support import assert_close

import spectralreg as sr


def test_line_integrals_average_frames_and_clamp_counts_below_dark():
    counts = np.array([[110, 60, 35], [0, 10, 110]], np.uint16)
    flat = np.array([[100] * 3, [120] * 3], np.uint16)
    assert_close(sr.line_integrals(counts, flat, 10), np.log([[1, 2, 4], [4, 4, 1]]))


def test_dead_detector_is_interpolated():
    integrals = sr.line_integrals([[[8, 0, 2], [4, 4, 4]]], [[8, 0, 8], [8, 8, 8]])
    assert_close(integrals, np.log([[[1, 2, 4], [2, 2, 2]]]))


def test_swapped_flat_and_dark_raise():
    with pytest.raises(ValueError, match="swapped"):
        sr.line_integrals([[5, 5]], [1, 1], [9, 9])


def test_bin_detectors_averages_and_requires_divisible_count():
    assert_close(sr.bin_detectors(np.array([[200, 220, 1, 2]], np.uint8), 2), [[210, 1.5]])
    with pytest.raises(ValueError, match="Crop"):
        sr.bin_detectors(np.ones((2, 5)), 2)
