"""The public functions, and the results that they return."""

from ..io.catalogues import Shapes, read_shear
from ..io.curves import read_curve
from ..io.healpix import SkyMap, read_sky
from ..io.images import read_image
from ..io.observation_files import read_counts, read_visibilities
from ..io.observations import Collimators, Pointing, Visibilities
from ..io.tables import read_table
from ..tasks.decay.scattering import Scattering
from ..tasks.psf.microscope import ConfocalPSF, WidefieldPSF
from ..tasks.psf.profiles import GaussianPSF, MoffatPSF
from ..tasks.sky.components import Foreground
from ..tasks.sky.instrument import Instrument
from ..tasks.sky.simulation import simulate_sky
from .atoms import Atoms
from .decay import fit_decay
from .deconvolve import deconvolve
from .distribution import Distribution
from .find import find_atoms, find_sources
from .imaging import image_counts, image_visibilities
from .infer import infer
from .lensing import mass_map
from .lines import fit_lines
from .masked import filter_sky
from .mass import MassMap
from .posterior import Posterior
from .result import ConvergenceWarning
from .separate import separate
from .sky import Sky
from .source_image import SourceImage
from .storage import load

__all__ = [
    "Atoms",
    "Collimators",
    "ConfocalPSF",
    "ConvergenceWarning",
    "Distribution",
    "Foreground",
    "GaussianPSF",
    "Instrument",
    "MassMap",
    "MoffatPSF",
    "Pointing",
    "Posterior",
    "Scattering",
    "Shapes",
    "Sky",
    "SkyMap",
    "SourceImage",
    "Visibilities",
    "WidefieldPSF",
    "deconvolve",
    "filter_sky",
    "find_atoms",
    "find_sources",
    "fit_decay",
    "fit_lines",
    "image_counts",
    "image_visibilities",
    "infer",
    "load",
    "mass_map",
    "read_counts",
    "read_curve",
    "read_image",
    "read_shear",
    "read_sky",
    "read_table",
    "read_visibilities",
    "separate",
    "simulate_sky",
]
