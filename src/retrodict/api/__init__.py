"""The public functions, and the results that they return."""

from ..io.curves import read_curve
from ..io.images import read_image
from ..io.observation_files import read_counts, read_visibilities
from ..io.observations import Collimators, Pointing, Visibilities
from ..io.tables import read_table
from ..tasks.decay.scattering import Scattering
from ..tasks.psf.microscope import ConfocalPSF, WidefieldPSF
from ..tasks.psf.profiles import GaussianPSF, MoffatPSF
from .atoms import Atoms
from .decay import fit_decay
from .deconvolve import deconvolve
from .distribution import Distribution
from .find import find_atoms, find_sources
from .imaging import image_counts, image_visibilities
from .infer import infer
from .lines import fit_lines
from .posterior import Posterior
from .result import ConvergenceWarning
from .source_image import SourceImage
from .storage import load

__all__ = [
    "Atoms",
    "Collimators",
    "ConfocalPSF",
    "ConvergenceWarning",
    "Distribution",
    "GaussianPSF",
    "MoffatPSF",
    "Pointing",
    "Posterior",
    "Scattering",
    "SourceImage",
    "Visibilities",
    "WidefieldPSF",
    "deconvolve",
    "find_atoms",
    "find_sources",
    "fit_decay",
    "fit_lines",
    "image_counts",
    "image_visibilities",
    "infer",
    "load",
    "read_counts",
    "read_curve",
    "read_image",
    "read_table",
    "read_visibilities",
]
