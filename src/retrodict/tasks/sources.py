"""Point sources in an image or a volume."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline

from .. import memory
from ..arrays import Array, Shape, as_map, as_real
from ..atoms.axis import Axis
from ..atoms.footprints import Footprints, nodes, tabulate_local
from ..atoms.model import Model, Nuisance
from ..io.metadata import Image, Metadata, values_of
from ..likelihoods import Likelihood
from .background import as_nuisance, fitted, rough_errors, splines
from .description import Columns, Description, compared_directly
from .exposure import Exposure
from .oversampling import Oversampling
from .psf.profiles import Profile, per_axis
from .psf.sources import PsfOptions, Sampled, as_source, make_psf
from .screening import Noise, choose_noise, screen_for_atoms

_NAMES = ("plane", "row", "column")
# In widths of the PSF: the sky's mesh, and how far outside the frame sources may lie.
_MESH, _MARGIN = 10, 0.7
# In deviations of the noise: how much of the brightest source may be cut from its footprint.
_CUT = 0.05
_BYTES_A_PIXEL = 450


@dataclass(frozen=True)
class Settings:
    """`retrodict.find_sources` describes them."""

    noise: Noise
    #: `Exposure`'s, each None if not given.
    maps: Mapping[str, Any]
    outliers: bool
    fit_scale: bool
    signed: bool
    mean_atoms: float | None
    mean_amplitude: float | None


def describe(data: Any, psf: Any, settings: Settings) -> Description:
    metadata = data.metadata if isinstance(data, Image) else Metadata()
    given_values = values_of(data)
    size = prod(getattr(given_values, "shape", ()))
    memory.require(_BYTES_A_PIXEL * size, f"a search of {size} pixels", "cut out a part")
    values = as_real(given_values, "data")
    while values.ndim > 2 and len(values) == 1:  # FITS files keep such axes ahead of the image
        values = values[0]
    if metadata.channel_axes or not (1 <= values.ndim <= 3 and min(values.shape) > 1):
        raise ValueError(
            f"Sources are found in one image or volume of one channel, not in shape {values.shape}."
        )
    shape, ndim = values.shape, values.ndim
    defaults = {"background": np.zeros(()), "exposure": np.ones(())}
    maps: dict[str, Any] = {
        name: defaults.get(name) if given is None else as_map(values_of(given), shape, name)
        for name, given in settings.maps.items()
    }
    exposure = Exposure(values, **maps).with_gaps()
    noise = choose_noise([exposure], settings.noise)

    source = as_source(psf, ndim)
    if isinstance(source, Sampled):
        if source.values.ndim > ndim:
            source = replace(source, values=source.values.squeeze())
        if source.values.ndim != ndim:
            raise ValueError(f"The data have {ndim} axes, but the PSF has {source.values.ndim}.")
    voxel = metadata.micrometres[-ndim:] or (None,) * ndim
    options = PsfOptions(
        Oversampling((1,) * ndim), voxel, None, None, False, True, noise == "poisson"
    )
    made = make_psf(source, [exposure.data], options)
    screened = screen_for_atoms(exposure, made.values, noise, settings.outliers, settings.fit_scale)
    likelihood = screened.likelihood

    peak: Any = np.unravel_index(made.values.argmax(), made.values.shape)
    cuts = (made.values[(*peak[:axis], slice(None), *peak[axis + 1 :])] for axis in range(ndim))
    widths = np.array([cut.clip(0).sum() / cut.max() for cut in cuts])
    is_sky_free = settings.maps["background"] is None
    nuisance = _sky(likelihood, widths) if is_sky_free else Nuisance.none(shape)
    excess = likelihood.observed().ravel() - nuisance.terms.T @ nuisance.means
    errors = rough_errors(likelihood)
    contrast = abs(excess[np.isfinite(errors)]).max() / np.median(errors[np.isfinite(errors)])
    profile = source if isinstance(source, Profile) else None
    margins = np.ceil(_MARGIN * widths).astype(int)
    footprints = _footprints(made.values, profile, shape, margins, _CUT / max(contrast, 10))
    model = Model(
        footprints,
        likelihood,
        nuisance,
        settings.signed,
        settings.mean_atoms,
        settings.mean_amplitude,
    )
    compare = compared_directly(model, exposure.data)
    names = _NAMES[-ndim:] if ndim > 1 else ("position",)
    sky = nuisance.terms.sum(axis=1) / values.size

    def parameters(terms: Array) -> Columns:
        return {"background": terms @ sky} if is_sky_free else {}

    return Description(
        kind="sources",
        model=model,
        axes=tuple(Axis(name, -0.5, n - 0.5, n) for name, n in zip(names, shape, strict=True)),
        strength="flux",
        data=exposure.data,
        compare=compare,
        missing=screened.missing,
        outliers=screened.outliers,
        noise_scale=screened.noise_scale,
        parameters=parameters,
        choices={**screened.choices, **made.choices},
        notes=(*made.notes, *screened.notes),
        metadata=metadata,
        psf=made.values,
    )


def _sky(likelihood: Likelihood, widths: Array) -> Nuisance:
    shape, values = likelihood.data.shape, likelihood.observed().ravel()
    counts = [round(n / (_MESH * width)) for n, width in zip(shape, widths, strict=True)]
    knots = [np.linspace(0, n - 1, count + 1) for n, count in zip(shape, counts, strict=True)]
    terms = splines([np.arange(n, dtype=float) for n in shape], knots, 1)
    is_clear = seen = likelihood.valid.ravel()
    for _ in range(5):
        sky = terms.T @ fitted(terms, values, is_clear + 1e-4 * seen)
        is_clear = seen & (values - sky < 3 * rough_errors(likelihood, sky))
    return as_nuisance(terms, likelihood, is_clear)


def _footprints(
    psf: Array, profile: Profile | None, shape: Shape, margins: Array, tolerance: float
) -> Footprints:
    """The cells are the pixels, and all share one entry."""
    ndim, middle = psf.ndim, np.array(psf.shape) // 2
    offsets = np.argwhere(abs(psf) > tolerance * psf.max()) - middle
    reaches = abs(offsets).max(axis=0) + 1
    places = nodes(ndim) - 0.5
    lines = [np.arange(-reach, reach + 1) - places[:, [axis]] for axis, reach in enumerate(reaches)]
    box = int(np.prod(2 * reaches + 1))
    memory.require(40 * len(places) * box, f"a table of a PSF of {box} pixels", "crop the PSF")
    if profile is None:
        stamps = _interpolated(psf, lines)
    else:  # a formula holds between the pixels however few there are across it
        widths = per_axis(profile.fwhm, ndim, "PSF's FWHM").clip(0.5)
        grids = (
            np.ix_(*(line[node] / w for line, w in zip(lines, widths, strict=True)))
            for node in range(len(places))
        )
        stamps = np.array([profile.height(sum(line**2 for line in grid)) for grid in grids])  # type: ignore[arg-type]
        core = tuple(slice(max(m - r, 0), m + r + 1) for m, r in zip(middle, reaches, strict=True))
        stamps *= psf[core].sum() / stamps.sum(axis=tuple(range(1, ndim + 1))).mean()
    cells = np.array(shape) + 2 * margins
    origins = tuple(np.arange(n) - m - r for n, m, r in zip(cells, margins, reaches, strict=True))
    bounds = np.column_stack([-0.5 - margins, cells - margins - 0.5])
    return tabulate_local(stamps[None], np.zeros(cells, int), origins, bounds, shape, tolerance)


def _interpolated(psf: Array, lines: list[Array]) -> Array:
    """[node, box...]: the PSF at each node's offsets from its middle."""
    stamps = np.broadcast_to(psf, (len(lines[0]), *psf.shape))
    for n, line in zip(psf.shape, lines, strict=True):
        places = np.arange(n + 16) - (n + 16) // 2
        weights = make_interp_spline(places, np.eye(n + 16)[:, 8:-8], k=7)(line)
        stamps = np.einsum("nij,nj...->n...i", weights, stamps)
    return stamps.clip(0) if psf.min() >= 0 else stamps
