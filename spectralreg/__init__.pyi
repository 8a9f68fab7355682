from ._serialization import register_saveable as register_saveable
from .analysis.continuity import (
    Assumptions as Assumptions,
    Continuity as Continuity,
    assumptions as assumptions,
    continuity as continuity,
)
from .analysis.continuum import continuum_spectra as continuum_spectra
from .analysis.convergence import Convergence as Convergence, convergence as convergence
from .analysis.generalization import (
    Generalization as Generalization,
    excess_risk as excess_risk,
    generalization as generalization,
    images_needed as images_needed,
)
from .analysis.limit import InfiniteLimit as InfiniteLimit, infinite_limit as infinite_limit
from .analysis.mismatch import Mismatch as Mismatch, mismatch as mismatch
from .analysis.range import RangeCondition as RangeCondition, range_condition as range_condition
from .evaluation.comparison import compare as compare
from .evaluation.metrics import mse as mse, psnr as psnr, ssim as ssim
from .evaluation.probe import Probe as Probe, probe as probe
from .evaluation.scores import Comparison as Comparison
from .io.reading import read_images as read_images, read_matrix as read_matrix
from .io.saving import load as load, save as save
from .learning.filter_network import (
    FilterNetwork as FilterNetwork,
    fit_filter_network as fit_filter_network,
)
from .learning.learn import learn as learn, measure_spectra as measure_spectra
from .learning.noise_level import estimate_noise as estimate_noise
from .learning.pairs import downsample as downsample
from .learning.parameter_choice import choose_alpha as choose_alpha
from .learning.stein import estimate_risk as estimate_risk
from .models.base import (
    Adaptation as Adaptation,
    Baseline as Baseline,
    Reconstructor as Reconstructor,
    ReportSection as ReportSection,
)
from .models.spectral import SpectralModel as SpectralModel
from .models.uncertainty import (
    pixel_deviation as pixel_deviation,
    posterior_samples as posterior_samples,
    resolution_kernel as resolution_kernel,
)
from .models.window import WindowModel as WindowModel
from .noise.additive import (
    ColouredNoise as ColouredNoise,
    MeasuredNoise as MeasuredNoise,
    UniformNoise as UniformNoise,
    WhiteNoise as WhiteNoise,
)
from .noise.base import Noise as Noise
from .noise.counting import EmissionNoise as EmissionNoise, TransmissionNoise as TransmissionNoise
from .operators.convolution import convolution as convolution
from .operators.diagonal import diagonal as diagonal, inpainting as inpainting
from .operators.fourier import masked_fourier as masked_fourier
from .operators.function import from_function as from_function
from .operators.function_map import FunctionMap as FunctionMap
from .operators.kernels import (
    airy_kernel as airy_kernel,
    gaussian_kernel as gaussian_kernel,
    motion_kernel as motion_kernel,
)
from .operators.linear_map import LinearMap as LinearMap
from .operators.lineax_adapter import from_lineax as from_lineax, to_lineax as to_lineax
from .operators.masks import (
    equispaced_mask as equispaced_mask,
    radial_mask as radial_mask,
    random_line_mask as random_line_mask,
    variable_density_mask as variable_density_mask,
)
from .operators.matrix import from_matrix as from_matrix
from .operators.operator import Operator as Operator, reconstruct as reconstruct
from .operators.problems import classical_problem as classical_problem
from .operators.separable import separable as separable
from .operators.stack import stack_maps as stack_maps
from .operators.tomography.axis import find_axis_offset as find_axis_offset
from .operators.tomography.continuous import ContinuousRadon as ContinuousRadon
from .operators.tomography.fan import FanBeam as FanBeam
from .operators.tomography.fbp import fbp as fbp
from .operators.tomography.parallel import ParallelBeam as ParallelBeam
from .operators.tomography.preprocessing import (
    bin_detectors as bin_detectors,
    line_integrals as line_integrals,
)
from .operators.tomography.radon import radon as radon
from .priors.ellipses import ellipses as ellipses
from .theory.critic import (
    adversarial_loss as adversarial_loss,
    source_condition_loss as source_condition_loss,
)
from .theory.families.adversarial import Adversarial as Adversarial
from .theory.families.base import Family as Family, analytic_filter as analytic_filter
from .theory.families.bayes import Bayes as Bayes
from .theory.families.bregman import Bregman as Bregman
from .theory.families.plug_and_play import PlugAndPlay as PlugAndPlay
from .theory.families.post_processing import PostProcessing as PostProcessing
from .theory.families.source_condition import SourceCondition as SourceCondition
from .theory.families.supervised import Supervised as Supervised
from .theory.filters import (
    landweber as landweber,
    tikhonov as tikhonov,
    truncated_svd as truncated_svd,
)
from .theory.fitting import Fit as Fit, fit as fit
from .theory.risk import Risk as Risk, reconstructed_power as reconstructed_power, risk as risk
from .theory.samples import Samples as Samples, sample as sample
from .theory.spectra import Spectra as Spectra, power_law as power_law
