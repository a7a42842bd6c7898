"""Bayesian inversion: given d = R s + noise, recover s with error bars and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import (
        Atoms,
        Collimators,
        ConfocalPSF,
        ConvergenceWarning,
        Distribution,
        Foreground,
        GaussianPSF,
        Instrument,
        MassMap,
        MoffatPSF,
        Pointing,
        Posterior,
        PsfGrid,
        SavedEstimate,
        Scattering,
        Shapes,
        Sky,
        SkyMap,
        SourceImage,
        TiledPosterior,
        Visibilities,
        WidefieldPSF,
        find_atoms,
        find_sources,
        fit_decay,
        fit_lines,
        image_counts,
        image_visibilities,
        load,
        mass_map,
        read_counts,
        read_curve,
        read_image,
        read_shear,
        read_sky,
        read_table,
        read_visibilities,
        simulate_sky,
    )
    from .api.deconvolve import deconvolve
    from .api.infer import infer
    from .api.masked import filter_sky
    from .api.separate import separate
    from .likelihoods import GaussianNoise, PoissonNoise
    from .operators import (
        Convolution,
        Diagonal,
        FourierBasis,
        Mask,
        Matrix,
        NonlinearResponse,
        Operator,
        VisibilityTransform,
        as_operator,
        check_adjoint,
        check_response,
        covariance_root,
        stack,
    )
    from .priors import Entropy, GaussianPrior, SignedEntropy

__all__ = [
    "Atoms",
    "Collimators",
    "ConfocalPSF",
    "ConvergenceWarning",
    "Convolution",
    "Diagonal",
    "Distribution",
    "Entropy",
    "Foreground",
    "FourierBasis",
    "GaussianNoise",
    "GaussianPSF",
    "GaussianPrior",
    "Instrument",
    "Mask",
    "MassMap",
    "Matrix",
    "MoffatPSF",
    "NonlinearResponse",
    "Operator",
    "Pointing",
    "PoissonNoise",
    "Posterior",
    "PsfGrid",
    "SavedEstimate",
    "Scattering",
    "Shapes",
    "SignedEntropy",
    "Sky",
    "SkyMap",
    "SourceImage",
    "TiledPosterior",
    "Visibilities",
    "VisibilityTransform",
    "WidefieldPSF",
    "as_operator",
    "check_adjoint",
    "check_response",
    "covariance_root",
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
    "stack",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `retrodict --help` does not wait for NumPy."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in __all__:
        for layer in ("api", "operators", "priors", "likelihoods"):
            module = import_module(f".{layer}", __name__)
            if name in module.__all__:
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
