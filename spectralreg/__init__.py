"""Learned spectral regularization for linear inverse problems, in JAX.

The public names are in `__init__.pyi`. Each loads on first use, so that `--help` needs no JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
