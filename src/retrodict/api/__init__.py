"""The public functions, and the result that they return."""

from ..io.images import read_image
from ..io.tables import read_table
from ..tasks.psf.microscope import ConfocalPSF, WidefieldPSF
from ..tasks.psf.profiles import GaussianPSF, MoffatPSF
from .assemble import ConvergenceWarning
from .deconvolve import deconvolve
from .infer import infer
from .posterior import Posterior
from .storage import load

__all__ = [
    "ConfocalPSF",
    "ConvergenceWarning",
    "GaussianPSF",
    "MoffatPSF",
    "Posterior",
    "WidefieldPSF",
    "deconvolve",
    "infer",
    "load",
    "read_image",
    "read_table",
]
