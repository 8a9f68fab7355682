"""FBP with a standard window."""

from functools import partial

from spectralreg.operators.tomography.fbp import fbp, sample_window
from spectralreg.scans.methods.base import Method, Problem


def make_fbp_method(problem: Problem) -> Method:
    window, cutoff = problem.options.window or "ramp", problem.options.cutoff or 1.0
    sample_window(window, 2, cutoff)
    return Method(
        partial(
            fbp,
            problem.geometry,
            window=window,
            cutoff=cutoff,
            assume_complete=problem.geometry.completion is None,
        ),
        f"FBP with the {window} window, up to {cutoff:g} of the Nyquist frequency "
        "(--window, --cutoff)",
    )
