"""Deconvolution with nothing to tune."""

from collections.abc import Callable, Sequence

from numpy.typing import ArrayLike

from ..arrays import Array
from ..methods.options import Options, Progress, quietly
from ..operators.convolution import Boundary
from ..solvers import MAX_ITERATIONS
from ..tasks import deconvolve as task
from ..tasks.exposure import Noise
from .assemble import assemble
from .posterior import Posterior

PerExposure = ArrayLike | Sequence[ArrayLike]


def deconvolve(
    data: PerExposure,
    psf: PerExposure,
    *,
    method: str = "auto",
    sigma: PerExposure | None = None,
    noise: Noise = "auto",
    mask: PerExposure | None = None,
    background: PerExposure | None = None,
    exposure: PerExposure | None = None,
    alpha: float | str = "auto",
    boundary: Boundary = "open",
    channel_axis: int | Sequence[int] | None = None,
    width: float | None = None,
    positive: bool | None = None,
    model: ArrayLike | None = None,
    spectrum: Callable[[Array], Array] | None = None,
    kernel: str | None = None,
    outliers: bool = True,
    fit_scale: bool = True,
    max_iterations: int = MAX_ITERATIONS,
    device: str = "cpu",
    seed: int = 0,
    progress: Progress = quietly,
) -> Posterior:
    """Recover s from data = exposure * (psf * s) + background + noise, in one to three dimensions.

    Parameters
    ----------
    data
        An array, or a list of arrays: exposures of one scene on one pixel grid, fitted together.
        NaN and infinite values are missing data.
    psf
        An array of any sum, centred on its element ``n // 2``; or a list, one for each exposure.
    method
        "mem" or "wiener". "auto" is "mem".
    sigma
        The data's errors, as a number or a map. By default they are measured.
    noise
        "gaussian" or "poisson". "auto" takes whole numbers that scatter as counts do for counts.
    mask
        True on data to leave out.
    background, exposure
        Numbers or maps. Like `sigma` and `mask`, they may be lists with an entry an exposure.
    alpha
        The prior's weight: a number, or the rule "classic", "historic" or "risk". "auto" minimises
        an estimate of the restored signal's error for MEM, and is 1 for Wiener.
    boundary
        "open" solves for the light from outside the frame too; "periodic" wraps round.
    channel_axis
        Axes that are not space. By default, those that the PSF lacks.
    width
        MEM: the correlation kernel's standard deviation, in pixels. By default the data choose.
    positive
        MEM: whether to use entropy or signed entropy. By default the data choose.
    model
        MEM: the signal to fall back on, a number or a map. By default, the data's broad shape.
    spectrum
        Wiener: the signal's power as a function of frequency in cycles a pixel, scaled so that a
        white signal's is its variance. By default it is learned.
    outliers
        Whether to leave out data that are sharper than the PSF allows.
    fit_scale
        Whether to rescale a given `sigma` that the data refute.
    max_iterations
        Conjugate-gradient iterations after which the fit is given up as not converged.
    device
        "cpu".
    seed
        For the random probes and samples.
    progress
        Called with a few words as each stage starts.
    """
    if device != "cpu":
        raise ValueError(f"The device must be 'cpu', not {device!r}: there is no GPU support yet.")
    options = Options(
        alpha=alpha,
        width=width,
        positive=positive,
        spectrum=spectrum,
        kernel=kernel,
        max_iterations=max_iterations,
        seed=seed,
        progress=progress,
    )
    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    done = task.deconvolve(
        data,
        psf,
        method=method,
        noise=noise,
        boundary=boundary,
        channel_axis=channel_axis,
        outliers=outliers,
        fit_scale=fit_scale,
        options=options,
        maps={**maps, "model": model},
    )
    return assemble(
        done.outcomes,
        done.layout,
        done.data,
        done.missing,
        done.outliers,
        done.notes,
        is_paired=done.is_complex,
    )
