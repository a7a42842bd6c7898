"""The Wiener filter of a masked sky."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..arrays.labelled import bare, sigma_of
from ..arrays.units import in_unit
from ..inference.infer import scale_note
from ..inference.masked import MaskedFit
from ..inference.uncertainty import draws_for
from ..io.metadata import Metadata
from ..solvers import Traces
from ..solvers.masked.system import MaskedSystem
from ..tasks.sky.instrument import gaussian_beam, positive
from ..tasks.sky.masked import MaskedSky, describe, with_noise_scaled
from ..tasks.sky.sizes import require_filter
from .intake.sky import in_unit_of_map, plain_map
from .posterior import Posterior
from .result import warn_unconverged
from .settings import recorded


@recorded
def filter_sky(
    map: Any,
    spectrum: ArrayLike,
    *,
    fwhm: Any = None,
    depth: Any = None,
    sigma: Any = None,
    mask: Any = None,
    keep: Any = None,
    lmax: int | None = None,
    nest: bool | None = None,
    pixel_window: bool = True,
    fwhm_out: float = 0.0,
    fit_dipole: bool = True,
    fit_scale: bool = True,
    tolerance: float = 0.01,
    max_iterations: int = 5000,
    draws: int | None = None,
    seed: int = 0,
) -> Posterior:
    """The posterior of a Gaussian sky with this C_l, over the whole sphere, gaps included.

    `map` is HEALPix's [pixel], its file's name, or a Gauss-Legendre grid [ring, column]. `spectrum`
    is in its unit squared. The noise is a `depth` in its unit times arcminutes, or each pixel's
    `sigma`: a number or a map. `fwhm` is in arcminutes, or a beam by multipole. `mask` is True on
    what is left out; `keep` is 1 on what is used. NaN, UNSEEN and lone spikes are left out too.
    With `fit_scale`, noise that the data refute is rescaled.

    The estimate has the beam `fwhm_out`, no pixel window and, with `fit_dipole`, no monopole or
    dipole. It is within `tolerance` of the exact filter, as rms over rms on the whole sky.
    `samples` are constrained realisations, and `std` rests on `draws` of them.
    """
    if not positive(tolerance, "tolerance") < 1:
        raise ValueError(f"The tolerance is a share of the map, so under 1, not {tolerance}.")
    for name, value, least in (
        ("max_iterations", max_iterations, 1),
        ("draws", 1 if draws is None else draws, 1),
        ("seed", seed, 0),
    ):
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"`{name}` must be a whole number, {least} or more, not {value!r}.")
    fwhm_out = positive(in_unit(fwhm_out, "arcmin", "fwhm_out"), "fwhm_out", or_zero=True)
    sigma = sigma_of(map) if sigma is None and depth is None else sigma
    map, fwhm, mask, keep = plain_map(map), in_unit(fwhm, "arcmin", "FWHM"), bare(mask), bare(keep)
    spectrum, depth, sigma = in_unit_of_map(map.unit, spectrum, depth, sigma)
    sky = describe(
        map, spectrum, fwhm=fwhm, depth=depth, sigma=sigma, mask=mask, keep=keep, lmax=lmax,
        nest=nest, pixel_window=pixel_window, fit_dipole=fit_dipole,
    )  # fmt: skip
    sphere, is_used = sky.sphere, sky.weight > 0
    draws = draws or draws_for(sky.data.size)
    require_filter(sky.data.size, sphere.lmax, draws)

    def fit_to(sky: MaskedSky) -> MaskedFit:
        system = MaskedSystem(sphere, sky.weight, sky.amplitude * sky.transfer, dipole=fit_dipole)
        return MaskedFit(
            system,
            system.root_weight * sky.data,
            sky.amplitude * gaussian_beam(fwhm_out, sphere.lmax),
            tolerance=tolerance,
            limit=max_iterations,
            draws=draws,
            seed=seed,
        )

    fit, count = fit_to(sky), int(is_used.sum())
    notes = _notes(sky, fit.chi2, count)
    fit, scale = with_noise_scaled(sky, fit, fit_to) if fit_scale else (fit, 1.0)
    solved = fit.solved
    if not solved.converged:
        message = (
            f"The filter did not converge in {solved.iterations} iterations: its error may be "
            f"{solved.error:.2g} of the map. Raise `max_iterations`."
        )
        warn_unconverged(message)
    return Posterior(
        estimate=sky.outward(sphere.apply(fit.modes)),
        data=sky.outward(np.where(is_used, sky.data, np.nan)),
        residuals=sky.outward(np.where(is_used, fit.residuals, np.nan)),
        outliers=sky.outliers,
        hidden=fit.modes,
        method="wiener",
        alpha=1.0,
        rule="fixed",
        path=None,
        chi2=fit.chi2,
        entropy=fit.entropy,
        count=count,
        missing=is_used.size - count - int(sky.outliers.sum()),
        noise_scale=scale,
        converged=solved.converged,
        gap=solved.gap,
        detected=True,
        choices={
            "noise": "gaussian",
            "grid": _grid_name(sky),
            "lmax": sphere.lmax,
            "fwhm_out": fwhm_out,
            "pixel_window": bool(pixel_window and sphere.nside),
            "fit_dipole": bool(fit_dipole),
            "iterations": solved.iterations,
            "map_error": solved.error,
        },
        notes=notes + (scale_note(scale),) * (scale != 1),
        seed=int(seed),
        channel_axes=(),
        _source=_MaskedSource(sky, fit),
        metadata=Metadata(unit=map.unit or ""),
    )


def _grid_name(sky: MaskedSky) -> str:
    if not sky.sphere.nside:
        return "Gauss-Legendre"
    return "HEALPix NESTED" if getattr(sky.pixels, "nest", False) else "HEALPix RING"


def _notes(sky: MaskedSky, chi2: float, count: int) -> tuple[str, ...]:
    if chi2 < 1.1 * count + 3 * (2 * count) ** 0.5:
        return ()
    cause = "Check the units, the beam, the noise and the ordering."
    if sky.unresolved > 0.1:
        cause = (
            f"The spectrum has {sky.unresolved:.2g} times the noise's variance beyond lmax: raise "
            "`lmax`, or add that variance to the noise."
        )
    return (f"The model does not fit, so do not trust the map in the gaps. {cause}",)


class _MaskedSource:
    def __init__(self, sky: MaskedSky, fit: MaskedFit) -> None:
        self._sky, self._fit, self.draws = sky, fit, fit.draws

    @property
    def good(self) -> Traces:
        with self._warning():
            return self._fit.good

    @property
    def log_evidence(self) -> Traces:
        return self._fit.log_evidence

    @cached_property
    def std(self) -> Array:
        with self._warning():
            return self._sky.outward(np.sqrt(self._fit.variance))

    def samples(self, count: int) -> Array:
        with self._warning():
            return np.array([self._sky.outward(one) for one in self._fit.samples(count)])

    def error_of_sum(self, weights: Array) -> float:
        with self._warning():
            return float(np.sqrt(self._fit.variance_of_sum(self._sky.inward(weights))))

    @contextmanager
    def _warning(self) -> Iterator[None]:
        before = self._fit.failures
        yield
        if failed := self._fit.failures - before:
            message = f"{failed} solves for the errors did not converge. Raise `max_iterations`."
            warn_unconverged(message)
