"""The public functions, and the results that they return.

Each is imported on first use, so that no task waits for the others to load.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..io.catalogues import Shapes, read_shear
    from ..io.curves import read_curve
    from ..io.healpix import SkyMap, read_sky
    from ..io.images import read_image
    from ..io.observation_files import read_counts, read_visibilities
    from ..io.observations import Collimators, Pointing, Visibilities
    from ..io.tables import read_table
    from ..scale.varying import PsfGrid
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
    from .saved_estimate import SavedEstimate
    from .separate import separate
    from .sky import Sky
    from .source_image import SourceImage
    from .storage import load
    from .tiled import TiledPosterior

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
    "PsfGrid",
    "SavedEstimate",
    "Scattering",
    "Shapes",
    "Sky",
    "SkyMap",
    "SourceImage",
    "TiledPosterior",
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

_NAMES_IN = {
    "..io.catalogues": "Shapes read_shear",
    "..io.curves": "read_curve",
    "..io.healpix": "SkyMap read_sky",
    "..io.images": "read_image",
    "..io.observation_files": "read_counts read_visibilities",
    "..io.observations": "Collimators Pointing Visibilities",
    "..io.tables": "read_table",
    "..scale.varying": "PsfGrid",
    "..tasks.decay.scattering": "Scattering",
    "..tasks.psf.microscope": "ConfocalPSF WidefieldPSF",
    "..tasks.psf.profiles": "GaussianPSF MoffatPSF",
    "..tasks.sky.components": "Foreground",
    "..tasks.sky.instrument": "Instrument",
    "..tasks.sky.simulation": "simulate_sky",
    ".atoms": "Atoms",
    ".decay": "fit_decay",
    ".deconvolve": "deconvolve",
    ".distribution": "Distribution",
    ".find": "find_atoms find_sources",
    ".imaging": "image_counts image_visibilities",
    ".infer": "infer",
    ".lensing": "mass_map",
    ".lines": "fit_lines",
    ".masked": "filter_sky",
    ".mass": "MassMap",
    ".posterior": "Posterior",
    ".result": "ConvergenceWarning",
    ".saved_estimate": "SavedEstimate",
    ".separate": "separate",
    ".sky": "Sky",
    ".source_image": "SourceImage",
    ".storage": "load",
    ".tiled": "TiledPosterior",
}
_HOMES = {name: module for module, names in _NAMES_IN.items() for name in names.split()}


class _Lazy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the module `infer` would otherwise hide the function of that name.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Lazy
