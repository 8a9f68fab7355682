"""Computed tomography: projectors, their SVD and filtered backprojection."""
