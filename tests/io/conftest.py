from contextlib import ExitStack

import numpy as np
import pytest

import spectralreg as sr
from spectralreg.io import frames
from spectralreg.io.streaming import open_frames


@pytest.fixture
def assert_read(monkeypatch):
    """Return a function that asserts the values of a source, read whole and in blocks."""

    def assert_values(path, expected, key=None):
        np.testing.assert_array_equal(sr.read_images(path, key), expected, strict=True)
        with monkeypatch.context() as patch, ExitStack() as resources:
            patch.setattr(frames, "BLOCK_BYTES", 2 * expected[0].nbytes)
            stack = open_frames(path, key, resources)
            assert (stack.shape, stack.dtype) == (expected.shape, expected.dtype)
            blocks = [*stack.iterate_blocks()]
            assert max(map(len, blocks)) <= 2
            np.testing.assert_array_equal(np.concatenate(blocks), expected, strict=True)
            starts = [(size - 1) % 2 for size in expected.shape]
            block = stack.read_block(
                *map(range, starts[:2], expected.shape[:2], (2, 2), strict=True)
            )
            np.testing.assert_array_equal(
                block, expected[starts[0] :: 2, starts[1] :: 2], strict=True
            )

    return assert_values


@pytest.fixture
def assert_rejected():
    """Return a function that asserts the error for a source, read whole and in blocks."""

    def assert_error(path, message, key=None):
        with pytest.raises(ValueError, match=message):
            sr.read_images(path, key)
        with pytest.raises(ValueError, match=message), ExitStack() as resources:
            list(open_frames(path, key, resources).iterate_blocks())

    return assert_error
