"""Deconvolution with nothing to tune."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, is_on_gpu
from ..arrays.units import in_unit
from ..io.metadata import Image, values_of
from ..methods.options import Options, Progress, quietly
from ..operators.convolution import Boundary
from ..scale.varying import PsfGrid
from ..solvers import MAX_ITERATIONS
from ..tasks import deconvolve as task
from ..tasks.job import Lessons, Settings
from ..tasks.psf.prepare import padded_alike
from ..tasks.psf.profiles import PsfModel
from ..tasks.screening import Noise
from .assemble import assemble
from .intake.images import Images
from .large import within_memory
from .posterior import Posterior
from .result import in_unit_of
from .settings import recorded

PerExposure = ArrayLike | Image | Sequence[ArrayLike | Image]
Psf = ArrayLike | Image | PsfModel | str


@recorded
def deconvolve(
    data: PerExposure,
    psf: Psf | Sequence[Psf] | PsfGrid | Callable[[tuple[float, ...]], Any],
    *,
    method: str = "auto",
    sigma: PerExposure | None = None,
    noise: Noise = "auto",
    mask: PerExposure | None = None,
    background: PerExposure | None = None,
    exposure: PerExposure | None = None,
    gain: PerExposure | None = None,
    offset: PerExposure | None = None,
    read_noise: PerExposure | None = None,
    saturation: PerExposure | None = None,
    alpha: float | str = "auto",
    boundary: Boundary = "open",
    channel_axis: int | str | Sequence[int | str] | None = None,
    voxel: float | Sequence[float] | None = None,
    psf_voxel: float | Sequence[float] | None = None,
    bead: bool | None = None,
    refine: bool = False,
    oversample: int | Sequence[int] = 1,
    width: float | None = None,
    positive: bool | None = None,
    model: ArrayLike | None = None,
    spectrum: Callable[[Array], Array] | None = None,
    kernel: str | None = None,
    outliers: bool = True,
    fit_scale: bool = True,
    correlated: bool = True,
    max_iterations: int = MAX_ITERATIONS,
    device: str | None = None,
    memory: float | str | None = None,
    tile: bool | int | Sequence[int] | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> Any:
    """Recover s from data = exposure * (psf * s) + background + noise, in one to three dimensions.

    The result is a `Posterior`. It is a `TiledPosterior` if the data are a Dask array or too large
    for memory, or if the PSF varies.

    Parameters
    ----------
    data
        An array, or a list of arrays: exposures of one scene on one pixel grid, fitted together.
        NaN and infinite values are missing data. An image from `read_image` brings its axes,
        voxel size, optics and coordinates with it, and so do an NDData and a DataArray.
    psf
        An array of any sum, centred on its element ``n // 2``; a Gaussian's FWHM in pixels, or a
        tuple of one an axis; a `GaussianPSF`, `MoffatPSF`, `WidefieldPSF` or `ConfocalPSF`; or
        "stars", to build it from those in the image. A list has one an exposure, or one a channel.
        One that varies is a `PsfGrid`, or a function of the position along each of the data's axes.
    method
        "auto", "wiener", "mem", "fastmem", "multiscale", "wavelet", "edge" or "pixon". "auto"
        chooses among the priors, or blends them. docs/methods.md describes each.
    sigma
        The data's errors, as a number or a map. By default they are measured.
    noise
        "gaussian", "poisson" or "camera". "auto" takes whole numbers that scatter as counts do for
        counts, and data whose variance rises with their brightness for a camera's.
    mask
        True on data to leave out.
    background, exposure
        Numbers or maps. Like `sigma` and `mask`, they may be lists with an entry an exposure.
    gain, offset, read_noise
        A camera's, in the data's units: variance = gain * (data - offset) + read_noise². Those
        not given are measured. They describe the noise only, and leave the estimate's units alone.
    saturation
        Data at or above this are left out. By default, those in a pile at the largest value.
    alpha
        The prior's weight: a number, or the rule "classic", "historic" or "risk". By default each
        method learns its own. With `method="auto"`, this, `width` and `model` select MEM.
    boundary
        "open" solves for the light from outside the frame too; "periodic" wraps round.
    channel_axis
        Axes that are not space, by number or by a DataArray's names. By default,
        those that the PSF lacks.
    voxel, psf_voxel
        The data's and the PSF's voxel sizes in micrometres, as (z, y, x). By default, their files'.
        A PSF with other voxels is resampled.
    bead
        Whether the PSF is a measured one, to be cleaned and centred. By default its noise says.
    refine
        Whether to refine the PSF's width by evidence.
    oversample
        How many times finer than the data the signal's pixels are, along all axes or along each.
        A PSF array of unknown voxel size is taken to be on those finer pixels.
    width
        MEM: the correlation kernel's standard deviation, in pixels. Pixon: the starting radius.
        By default the data choose.
    positive
        Auto, MEM and edge: whether the signal stays over a floor. By default the data choose.
    model
        MEM: the signal to fall back on, a number or a map. By default, the data's broad shape.
    spectrum
        Wiener and FastMEM: the signal's power as a function of cycles a pixel, scaled so that a
        white signal's is its variance. By default it is learned.
    kernel
        Pixon: the kernel's shape, "paraboloid", "gaussian" or "tophat".
    outliers
        Whether to leave out data that are sharper than the PSF allows.
    fit_scale
        Whether to rescale a given `sigma` that the data refute.
    correlated
        Whether to look for noise that is correlated between pixels, and whiten it.
    max_iterations
        Conjugate-gradient iterations after which the fit is given up as not converged.
    device
        "cpu" or "cuda". By default, where the data are. CuPy data give CuPy results.
    memory
        The most that the fits may hold together, in bytes or as in "4GB"; on a cluster, in each
        worker. By default, most of what is free. Data that need more are fitted in tiles.
    tile
        The longest side of a tile, without its overlap, along all axes or along each. True asks for
        tiles of the usual size, and False refuses data that do not fit whole.
    seed
        For the random probes and samples.
    progress
        Called with a few words as each stage starts.
    """
    given = Images(data, exposure, channel_axis, voxel)
    options = Options(
        alpha=alpha,
        width=given.width(width),
        positive=positive,
        spectrum=spectrum,
        kernel=kernel,
        max_iterations=max_iterations,
        device=device,
        seed=seed,
        progress=progress,
    )
    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps |= {"gain": gain, "offset": offset, "read_noise": read_noise, "saturation": saturation}
    settings = Settings(
        method=method,
        noise=noise,
        boundary=boundary,
        channel_axis=given.channel_axis,
        outliers=outliers,
        fit_scale=fit_scale,
        correlated=correlated,
        voxel=given.voxel,
        psf_voxel=in_unit(psf_voxel, "um", "psf_voxel"),
        bead=bead,
        refine=refine,
        oversample=oversample,
        maps=given.maps(noise, **maps, model=model),
    )
    data, psf, memory = given.data, given.psf(psf, oversample), in_unit(memory, "byte", "memory")
    if not _is_on_gpu([data, psf]):
        result = within_memory(_fit, data, psf, settings, options, memory, tile)
        return in_unit_of(result, given.unit)
    if tile or memory:
        raise ValueError("Arrays on a GPU are never tiled: give NumPy arrays and device='cuda'.")
    return in_unit_of(_fit(data, psf, settings, options, None), given.unit)


def _is_on_gpu(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return any(map(_is_on_gpu, given))
    return is_on_gpu(values_of(given))


def _fit(
    data: Any, psf: Any, settings: Settings, options: Options, lessons: Lessons | None
) -> Posterior:
    done = task.deconvolve(data, psf, settings, options, lessons)
    fine = done.oversampling
    post = assemble(
        done.outcomes,
        done.layout,
        fine.spread(done.data, np.nan),
        fine.spread(done.missing, False),
        fine.spread(done.outliers, False),
        is_paired=done.is_complex,
        device=done.device,
    )
    return replace(
        post,
        data=fine.picked(post.data),
        residuals=fine.picked(post.residuals),
        outliers=fine.picked(post.outliers),
        metadata=done.metadata,
        psf=_psf_used(done),
    )


def _psf_used(done: task.Deconvolution) -> Array:
    """Exposures, or channels, that share one PSF get no axis for it."""
    channels = list(done.psfs[:1] if len({*map(tuple, done.psfs)}) == 1 else done.psfs)
    exposures = list(zip(*channels, strict=True))
    exposures = exposures[:1] if len({*exposures}) == 1 else exposures
    each = iter(padded_alike([psf.values for own in exposures for psf in own]))
    parts = [[next(each) for _ in own] for own in exposures]
    joined = [done.layout.join(own) if len(own) > 1 else own[0] for own in parts]
    return np.stack(joined) if len(joined) > 1 else joined[0]
