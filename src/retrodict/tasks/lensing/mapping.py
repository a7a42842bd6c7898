"""From shapes to mass maps: the field, the sign of e2, the errors' scale and the fits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ... import memory
from ...arrays import Array, one_blas_thread
from ...inference.detection import MARGIN
from ...inference.infer import refutes, scale_note
from ...io.angles import angle_in
from ...io.catalogues import Shapes
from ...likelihoods import GaussianNoise
from ...methods.mass.checks import Modes, log_odds_of_sign, modes
from ...methods.mass.recipes import METHODS, Candidate, candidates, is_detected, weights_of
from ...methods.mass.spectrum import Spectrum
from ...methods.mass.view import View
from ...methods.options import Progress
from ...operators import Parts
from ...operators.shear import centred
from .distances import efficiencies
from .field import Field, choose_field
from .galaxies import (
    FOREGROUND,
    OUTLIER,
    OUTSIDE,
    REASONS,
    REPEAT,
    galaxies_of,
    repeats,
    scatter,
    view_of,
)

_FEWEST = 30
# A B-mode of more deviations gets a warning.
_SUSPECT = 3.0
# Bytes a galaxy and a pixel, with haloes and without; and a galaxy while they are screened.
_WITH_HALOES, _WITHOUT, _SCREENING = (2500, 4500), (900, 2000), 200


@dataclass(frozen=True)
class Request:
    shape: int | Sequence[int] | None
    pixel: float | None
    centre: Sequence[float] | None
    method: str
    width: float | None
    mask: Any
    flip_e2: bool | str
    distortion: bool
    sheet: float
    lens_redshift: float | None
    cosmology: Any
    fit_scale: bool
    seed: int
    progress: Progress

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(
                f"The method must be one of {', '.join(METHODS)}, not {self.method!r}."
            )
        if self.width is not None and not (self.method == "mem" and 0 < self.width < np.inf):
            raise ValueError("A width must be positive, and is for the single scale of method mem.")
        if self.flip_e2 not in ("auto", True, False):
            raise ValueError(f"flip_e2 must be auto, True or False, not {self.flip_e2!r}.")
        if not -1 < self.sheet < 1:
            raise ValueError(f"The sheet is a convergence between -1 and 1, not {self.sheet}.")


@dataclass(frozen=True)
class Mapped:
    field: Field
    view: View
    #: For every galaxy: an index into REASONS, and (row, column) on the map.
    reasons: Array
    places: Array
    candidates: dict[str, Candidate]
    weights: dict[str, float]
    detected: bool
    #: [2, galaxy used]: the shapes in the map's axes, and the blend's fit to them less their mean.
    ellipticity: Array
    prediction: Array
    modes: Modes
    noise_scale: float
    #: Solar masses a square unit of angle, at a convergence of 1.
    critical_density: float | None
    choices: dict[str, Any]
    notes: tuple[str, ...]


@one_blas_thread()
def map_mass(shapes: Shapes, request: Request) -> Mapped:
    rows = prod(getattr(shapes.e1, "shape", ()))
    memory.require(_SCREENING * rows, f"screening {rows} galaxies", "select some")
    galaxies = galaxies_of(shapes, request.mask, request.distortion)
    reasons, notes = galaxies.reasons, list(shapes.notes)
    _require_enough(reasons)
    efficiency = _efficiency(shapes, galaxies.redshift, request)
    if efficiency is not None:
        reasons[(reasons == 0) & ~(efficiency > 0)] = FOREGROUND
    elif galaxies.redshift is not None:
        notes.append("The galaxies' redshifts were not used, since the lens's was not given.")
    _require_enough(reasons)

    field = _field(shapes, galaxies.x, galaxies.y, reasons == 0, request)
    places = field.pixels(galaxies.x, galaxies.y)
    sides = np.reshape(field.shape, (2, 1))
    reasons[(reasons == 0) & ~(abs(places - (sides - 1) / 2) <= sides / 2).all(axis=0)] = OUTSIDE
    _require_enough(reasons)
    used = np.flatnonzero(reasons == 0)
    _require_memory(len(used), field, request.method)
    reasons[used[repeats(places[:, used], galaxies.ellipticity[used])]] = REPEAT
    _require_enough(reasons)
    used = np.flatnonzero(reasons == 0)
    factor, is_gross = scatter(places[:, used], galaxies.ellipticity[used], galaxies.sigma[used])
    reasons[used[is_gross]], used = OUTLIER, used[~is_gross]
    if not (factor or galaxies.has_errors):
        raise ValueError("The ellipticities are all the same, so they do not show their errors.")

    count, sigma = 2 * len(used), galaxies.sigma[used]
    may_scale = bool(factor) and (request.fit_scale or not galaxies.has_errors)
    is_wrong = not galaxies.has_errors or refutes(factor**2 * count, count, count)
    scale = factor if may_scale and is_wrong else 1.0
    turns, given = field.turns(galaxies.x[used], galaxies.y[used]), galaxies.ellipticity[used]
    own, flipped = (Parts.split(turns * e) for e in (given, given.conj()))
    mean = None if efficiency is None else float(np.average(efficiency[used], weights=sigma**-2))
    relative = 1.0 if efficiency is None else efficiency[used] / mean

    def noise(ellipticity: Array) -> GaussianNoise:
        values = centred(ellipticity, sigma**-2 / np.sum(sigma**-2))
        return GaussianNoise(values, np.array([scale * sigma] * 2), fit_scale=False)

    view = view_of(field.shape, places[:, used], noise(own), relative, request.sheet, request.seed)
    request.progress("Testing the sign of e2")
    odds = log_odds_of_sign(view, noise(flipped).data)
    is_flipped = odds < 0 and shapes.is_sky if request.flip_e2 == "auto" else bool(request.flip_e2)
    if is_flipped:
        view, odds = replace(view, noise=noise(flipped)), -odds
    notes += _sign_notes(odds, is_chosen=shapes.is_sky and request.flip_e2 == "auto")

    width = request.width and request.width / field.pixel
    for is_last in False, True:
        found = candidates(view, request.method, width, request.progress)
        weights = weights_of(found)
        prediction = sum(
            w * found[name].fields.fit.solution.prediction for name, w in weights.items()
        )
        leader, chi2 = found[next(iter(weights))], 2 * view.noise.misfit(np.asarray(prediction))
        # Neighbours overstate the noise if the shear between them is above it.
        if is_last or not may_scale or not is_wrong or chi2 > count / 1.2:
            break
        if not refutes(chi2, freedom := max(count - leader.good, count / 10), count):
            break
        scale *= float(np.sqrt(chi2 / freedom))
        if galaxies.has_errors and not refutes(scale**2 * count, count, count):
            scale = 1.0
        view = replace(view, noise=noise(view.noise.data))
    if galaxies.has_errors and scale != 1:
        notes.append(scale_note(scale))

    request.progress("Looking for a B-mode")
    smoothing = Spectrum(view, view.noise.data).best_width()
    check = modes(view, view.noise.data - prediction, smoothing)
    if check.excess > _SUSPECT:
        notes.append(
            f"The residuals hold a B-mode of {check.excess:.1f} sigma, which no lens makes: "
            "check the shapes' correction for the PSF, and their axes."
        )
    choices = {"e2 negated": bool(is_flipped), "log odds of sign": float(odds)}
    density = mean and angle_in(field.unit, "arcmin") ** 2 / mean
    detected = is_detected(view, leader)
    return Mapped(
        field, view, reasons, places, found, weights, detected, flipped if is_flipped else own,
        np.asarray(prediction), check, scale, density, choices, tuple(notes),
    )  # fmt: skip


def left_out(reasons: Array) -> dict[str, int]:
    tally = np.bincount(reasons, minlength=len(REASONS)).tolist()
    return {why: count for why, count in zip(REASONS, tally, strict=True) if why and count}


def _require_enough(reasons: Array) -> None:
    if (count := np.count_nonzero(reasons == 0)) < _FEWEST:
        lost = "".join(f"; {n} are {why}" for why, n in left_out(reasons).items())
        raise ValueError(f"A map needs {_FEWEST} usable galaxies, but there are {count}{lost}.")


def _require_memory(galaxies: int, field: Field, method: str) -> None:
    a_galaxy, a_pixel = _WITH_HALOES if method in ("auto", "haloes") else _WITHOUT
    memory.require(
        a_galaxy * galaxies + a_pixel * prod(field.shape),
        f"a map of {galaxies} galaxies on {field.shape[0]} x {field.shape[1]} pixels",
        "map a part of the field, or use larger pixels",
    )


def _efficiency(shapes: Shapes, redshift: Array | None, request: Request) -> Array | None:
    if request.lens_redshift is None:
        return None
    if redshift is None:
        raise ValueError("The lens's redshift needs the galaxies' too: one for each, or for all.")
    if not shapes.unit:
        raise ValueError("Solar masses need the positions' unit of angle, which is not known.")
    known = np.where(np.isfinite(redshift), redshift, 0)
    return efficiencies(request.lens_redshift, known, request.cosmology)


def _field(shapes: Shapes, x: Array, y: Array, is_used: Array, request: Request) -> Field:
    shape, pixel = request.shape, request.pixel
    if shapes.grid:  # its empty cells mark out the field too
        is_used = np.ones_like(is_used)
        if shape is None and pixel in (None, shapes.grid[1]):
            shape, pixel = shapes.grid if request.centre is None else (None, shapes.grid[1])
    return choose_field(
        x[is_used], y[is_used], shapes.unit, shapes.is_sky, shape, pixel, request.centre
    )


def _sign_notes(odds: float, *, is_chosen: bool) -> list[str]:
    if odds < -MARGIN:
        return [f"The evidence prefers the other sign of e2, by {-odds:.0f} nats: see flip_e2."]
    if is_chosen and odds < MARGIN:
        return ["The evidence does not settle the sign of e2: give flip_e2, if you know it."]
    return []
