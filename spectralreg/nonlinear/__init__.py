"""Variational and deep reconstruction methods, for comparison with the spectral theory."""

from spectralreg.nonlinear.bregman import bregman
from spectralreg.nonlinear.emission import mlem
from spectralreg.nonlinear.networks.adversarial import AdversarialRegularizer
from spectralreg.nonlinear.networks.base import Network
from spectralreg.nonlinear.networks.learned_primal_dual import LearnedPrimalDual
from spectralreg.nonlinear.networks.plug_and_play import PlugAndPlay
from spectralreg.nonlinear.networks.unet import UNet
from spectralreg.nonlinear.regularizers import (
    Dirichlet,
    Regularizer,
    TotalGeneralizedVariation,
    TotalVariation,
)
from spectralreg.nonlinear.training import train
from spectralreg.nonlinear.variational import Solution, solve
from spectralreg.nonlinear.wavelets import WaveletL1

__all__ = [
    "AdversarialRegularizer",
    "Dirichlet",
    "LearnedPrimalDual",
    "Network",
    "PlugAndPlay",
    "Regularizer",
    "Solution",
    "TotalGeneralizedVariation",
    "TotalVariation",
    "UNet",
    "WaveletL1",
    "bregman",
    "mlem",
    "solve",
    "train",
]
