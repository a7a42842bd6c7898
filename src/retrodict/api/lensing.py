"""Maps of mass from the shapes of galaxies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, one_blas_thread
from ..arrays.labelled import bare, in_order
from ..arrays.units import in_unit, unit_name, unit_of
from ..io.angles import angle_unit
from ..io.catalogues import Shapes, on_grid
from ..methods.mass.errors import Blend
from ..methods.mass.recipes import Candidate
from ..methods.options import Progress, quietly
from ..operators import Parts
from ..solvers import Traces
from ..tasks.lensing.galaxies import OUTLIER
from ..tasks.lensing.mapping import Mapped, Request, left_out, map_mass
from .intake.shear import plain_shapes
from .mass import MassMap
from .result import warn_unconverged
from .settings import recorded


@recorded
def mass_map(
    x: ArrayLike | Shapes | None = None,
    y: ArrayLike | None = None,
    e1: ArrayLike | None = None,
    e2: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    *,
    ra: ArrayLike | None = None,
    dec: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    redshift: ArrayLike | None = None,
    lens_redshift: float | None = None,
    cosmology: Any = None,
    shape: int | Sequence[int] | None = None,
    pixel: float | None = None,
    centre: Sequence[float] | None = None,
    unit: str | None = None,
    method: str = "auto",
    width: float | None = None,
    sheet: float = 0.0,
    flip_e2: bool | str = "auto",
    distortion: bool = False,
    fit_scale: bool = True,
    seed: int = 0,
    progress: Progress = quietly,
) -> MassMap:
    """The convergence of a lens, from the reduced shear of each galaxy behind it.

    Parameters
    ----------
    x, y
        Positions, in `unit`; or `x` alone is what `read_shear` returned. Without any positions,
        `e1` and `e2` are images [y, x] whose cells have the side `pixel`.
    e1, e2
        The ellipticity, (a - b) / (a + b) exp(2 i angle), with the angle from x towards y.
    sigma
        The error of each component, at a weight of 1. By default it is measured.
    ra, dec
        Degrees, in place of x and y. Then x points west and y north, and lengths are arcminutes.
    weight
        Inverse variances, in any unit; for a grid, the galaxies in each cell.
    mask
        True on galaxies or cells to leave out.
    redshift, lens_redshift, cosmology
        The galaxies' redshifts, or one for all, and the lens's. Masses are then in solar masses,
        under an astropy cosmology: by default Planck's of 2018.
    shape, pixel, centre
        The map's rows and columns, a pixel's side, and the place of its middle. By default it
        holds all the galaxies.
    unit
        Of x and y; by default the one that x carries, or else arcminutes.
    method
        "mem" has blobs of one width, "multiscale" of several, and "haloes" adds those to a sum
        of elliptical haloes. "auto" fits all three and blends them by their evidence.
    width
        For "mem": the blobs' deviation, in `unit`. By default the evidence sets it.
    sheet
        The mean convergence on the rim of the galaxies' field, which shear cannot measure.
    flip_e2
        Whether to negate e2. "auto" lets the evidence choose on the sky, and otherwise only warns.
    distortion
        Whether the shapes are (a² - b²) / (a² + b²) instead.
    fit_scale
        Whether to rescale errors that the data refute.
    seed
        For the random probes and samples.
    progress
        Called with a few words as each stage starts.
    """
    if isinstance(x, Shapes):
        if any(given is not None for given in (y, e1, e2, ra, dec, unit)):
            raise ValueError("Give either what read_shear returned or arrays, not both.")
        shapes = x
    else:
        unit = angle_unit(unit_name(unit or unit_of(x)) or "arcmin")
        shapes = _shapes(x, y, e1, e2, ra, dec, in_unit(pixel, unit, "pixel"), unit)
    given: dict[str, Any] = {"sigma": sigma, "weight": weight, "redshift": redshift}
    shapes = replace(shapes, **{name: own for name, own in given.items() if own is not None})
    shapes, mask = plain_shapes(shapes, mask)
    length = shapes.unit or None
    pixel, width = in_unit(pixel, length, "pixel"), in_unit(width, length, "width")
    centre = in_unit(centre, "deg" if shapes.is_sky else length, "centre")
    request = Request(
        shape, pixel, centre, method, width, mask, flip_e2, distortion, sheet, lens_redshift,
        cosmology, fit_scale, seed, progress,
    )  # fmt: skip
    result = _result(map_mass(shapes, request), np.shape(shapes.e1))
    if not result.converged:
        gap = result.gap
        warn_unconverged(f"The fit did not converge: it may be {gap:.3g} nats from the optimum.")
    return result


def _shapes(
    x: Any, y: Any, e1: Any, e2: Any, ra: Any, dec: Any, pixel: float | None, unit: str
) -> Shapes:
    if e1 is None or e2 is None:
        raise ValueError("A mass map needs both e1 and e2.")
    match [place is not None for place in (x, y, ra, dec)]:
        case [True, True, False, False]:
            return Shapes(x, y, e1, e2, unit=unit)
        case [False, False, True, True] if unit == "arcmin":
            return Shapes(ra, dec, e1, e2, is_sky=True)
        case [False, False, False, False] if pixel is not None and 0 < pixel < np.inf:
            return replace(on_grid(bare(in_order(e1, "yx")), e2, pixel, unit=unit), e1=e1)
    raise ValueError(
        "Give x and y; or ra and dec, with no unit; or, for images of e1 and e2, a positive pixel."
    )


@dataclass
class _Source:
    blend: Blend
    #: From the blend's map to the result's.
    shift: Array
    leader: Candidate

    @property
    def draws(self) -> int:
        return self.blend.draws

    @property
    def good(self) -> Traces:
        return Traces(self.leader.good, self.leader.fields.fit.good.error)

    @property
    def log_evidence(self) -> Traces:
        return Traces(self.leader.log_evidence, self.leader.fields.fit.log_evidence.error)

    @cached_property
    def std(self) -> Array:
        with one_blas_thread():
            return np.sqrt(self.blend.variance)

    def samples(self, count: int) -> Array:
        with one_blas_thread():
            return np.array([sample + self.shift for sample in self.blend.samples(count)])

    def error_of_sum(self, weights: Array) -> float:
        return float(np.sqrt(self.blend.variance_of_sum(weights)))


def _result(mapped: Mapped, data_shape: tuple[int, ...]) -> MassMap:
    view, field, found, weights = mapped.view, mapped.field, mapped.candidates, mapped.weights
    members = [(weight, found[name]) for name, weight in weights.items()]
    blend = Blend(view, members, mapped.detected)
    leader, sheet = members[0][1], view.response.sheet
    shift = sheet - blend.mean * (not mapped.detected)
    solutions = [member.fields.fit.solution for _, member in members]
    shown = found.get("multiscale", leader).fields

    def for_all(parts: Array) -> Array:
        values = np.full(mapped.reasons.shape, np.nan + 0j)
        values[mapped.reasons == 0] = Parts.join(parts)
        return values.reshape(data_shape)

    choices: dict[str, Any] = {"noise": "gaussian", "members": tuple(weights)}
    choices["weights"] = tuple(weights.values())
    if "mem" in found:
        choices["single width"] = found["mem"].fields.widths[0] * field.pixel
    if "haloes" in found and (haloes := found["haloes"].haloes):
        choices["haloes"] = round(haloes.number, 1)
    lensed = sum(weight * view.response.whole(one.fields.signal) for weight, one in members)
    first, second = ((mapped.ellipticity - lensed) @ view.response.weights).tolist()
    is_outlier, nothing = mapped.reasons == OUTLIER, view.log_evidence_of_nothing
    return MassMap(
        estimate=blend.mean + shift,
        data=for_all(mapped.ellipticity),
        residuals=for_all(view.noise.residuals(mapped.prediction)),
        outliers=is_outlier.reshape(data_shape),
        hidden=shown.hidden[:, *view.frame].copy(),
        method=next(iter(weights)),
        alpha=tuple(1 / gain for gain in leader.fields.basis.gains),
        rule="evidence",
        path=None,
        chi2=2 * view.noise.misfit(mapped.prediction),
        entropy=solutions[0].entropy,
        count=view.noise.count,
        missing=int(np.count_nonzero(mapped.reasons) - is_outlier.sum()),
        noise_scale=mapped.noise_scale,
        converged=all(solution.converged for solution in solutions),
        gap=sum(solution.gap for solution in solutions),
        detected=mapped.detected,
        choices=choices | mapped.choices,
        notes=mapped.notes,
        seed=view.seed,
        channel_axes=(),
        _source=_Source(blend, shift, leader),
        metadata=field.metadata,
        pixel=field.pixel,
        centre=(field.centre[0], field.centre[1]),
        unit=field.unit,
        is_sky=field.is_sky,
        places=mapped.places,
        left_out=left_out(mapped.reasons),
        evidence={name: float(one.log_evidence - nothing) for name, one in found.items()},
        candidates=np.array([view.levelled(one.fields.signal) + sheet for one in found.values()]),
        scales=tuple(width * field.pixel for width in shown.widths),
        sheet=float(sheet),
        uniform_shear=(first, second),
        rim=(view.response.shear.rim[view.frame] > 0).astype(np.uint8),
        e_mode=mapped.modes.maps[0],
        b_mode=mapped.modes.maps[1],
        b_mode_excess=mapped.modes.excess,
        critical_density=mapped.critical_density,
    )
