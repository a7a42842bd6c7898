"""From a decay as it was recorded to a model of it, for the sampler and for MEM alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import solve_banded

from ...arrays import Array
from ...atoms.axis import Axis
from ...atoms.catalogue import components_of
from ...atoms.chain import EXCESS, MISFIT, SCALE
from ...atoms.distinct import THRESHOLD
from ...atoms.model import Model, Nuisance
from ...atoms.sampler import sample
from ...atoms.samples import Samples
from ...likelihoods import GaussianNoise, PoissonNoise
from ..curves import Points
from ..description import Columns, Description
from . import faults
from .kernel import Kernel
from .pilot import Pilot
from .pulse import Pulse
from .scattering import Scattering

_BINS = 160
# The slowest rate falls by a third over the record, and the fastest by e² from point to point.
_SLOWEST, _FASTEST = 0.4, 2.0
# Nor do rates go above so many e-folds in the instrument response's FWHM.
_IN_PULSE = 8.0
# Amplitudes are not carried back to time zero through more e-folds than this.
_FARTHEST = 4.0
# In chi².
_BASELINE_COST = 4.0
_CORRELATED = (
    "What the fit leaves is strongly correlated, and was treated as noise. Look at the report: "
    "it may be a signal that no exponentials can fit."
)


@dataclass(frozen=True)
class Settings:
    """`retrodict.fit_decay` describes them."""

    rates: tuple[float, float] | None
    baseline: bool | None
    pulse: Pulse | None
    shift: float | None
    period: float | None
    squared: bool
    signed: bool | None
    outliers: bool
    fit_scale: bool
    mean_atoms: float | None
    mean_amplitude: float | None
    unit: str
    seed: int


def describer(settings: Settings) -> Callable[[Points, Scattering | None], Description]:
    """The curves that it is given share their kernels."""
    kernels = cache(partial(Kernel, pulse=settings.pulse, period=settings.period))
    return partial(_describe, settings=settings, kernels=kernels)


def _describe(
    points: Points,
    scattering: Scattering | None,
    settings: Settings,
    kernels: Callable[..., Kernel],
) -> Description:
    x, pulse = points.x, settings.pulse
    after = np.unique(x[x >= (pulse.start if pulse else 0)])
    if len(after) < 4:
        raise ValueError(f"Only {len(after)} times are after the flash, which is at time zero.")
    # Rounded, so that curves with a few points missing still share a kernel.
    step, span = (float(f"{v:.2g}") for v in (np.median(np.diff(after)[:3]), np.ptp(after)))
    rates = settings.rates or (_SLOWEST / span, _FASTEST / step)
    if pulse and not settings.rates:
        rates = rates[0], max(min(rates[1], _IN_PULSE / pulse.fwhm), 100 * rates[0])
    if scattering and not settings.rates and scattering.fastest > 100 * rates[0]:
        rates = rates[0], min(rates[1], scattering.fastest)
    reach = 2.0 ** np.ceil(np.log2(2 * (np.ptp(x) + abs(x[0] - (pulse.start if pulse else 0)))))
    sigma, used = faults.first_errors(points.y, points.sigma, points.is_counts)
    pilot = Pilot(
        *(points, kernels(rates, reach), settings.baseline is not False, settings.squared),
        *(0.0, sigma, used | (not settings.outliers), 0 if settings.signed else 1),
    )
    pilot, notes = _with_pulse(pilot, settings) if pulse else _from_flash(pilot, settings)
    if pilot.fastest < rates[1]:
        rates = rates[0], pilot.fastest
        pilot = replace(pilot, kernel=kernels(rates, reach))

    described = _described(pilot, settings, scattering, rates, notes)
    is_free = pulse is not None or (x < 0).any()  # the data then show the baseline by itself
    if (
        settings.baseline
        or is_free
        or not pilot.has_baseline
        or _needs_baseline(described.model, settings.seed)
    ):
        return described
    return _described(replace(pilot, has_baseline=False), settings, scattering, rates, notes)


def _needs_baseline(model: Model, seed: int) -> bool:
    """Whether it improves the fit, or saves a component that would stand in for it."""
    without = replace(model, nuisance=Nuisance.none(model.footprints.shape))
    runs = [sample(one, seed, is_pilot=True) for one in (model, without)]
    scale = runs[0].unit * runs[0].hyper[SCALE]
    costs = [
        2 * np.mean(run.trace[..., MISFIT] + run.trace[..., EXCESS]) * (run.unit / scale) ** 2
        + THRESHOLD * components_of(run, seed).counts.mean()
        for run in runs
    ]
    return bool(costs[0] + _BASELINE_COST < costs[1])


def _with_pulse(pilot: Pilot, settings: Settings) -> tuple[Pilot, list[str]]:
    if settings.signed is None and not pilot.points.is_counts:
        y = pilot.points.y[pilot.used] - np.median(pilot.points.y)
        pilot = replace(
            pilot, sign=-1 if np.sum(y**3) < 0 and y[np.argmin(y)] < -2 * y.max() else 1
        )
    for _ in range(2):
        shift = faults.fitted_shift(pilot) if settings.shift is None else settings.shift
        pilot = replace(pilot, origin=shift)
        pilot = faults.screened(pilot, np.ones_like(pilot.used), settings.outliers)
    return pilot, []


def _from_flash(pilot: Pilot, settings: Settings) -> tuple[Pilot, list[str]]:
    """Settle the sign, the first good point, the errors, and the time that amplitudes refer to."""
    x, notes = pilot.points.x, []
    first = zero = int(np.searchsorted(x, 0))
    everything = replace(pilot, used=np.ones_like(pilot.used))
    may_turn = settings.signed is None and not (settings.squared or pilot.points.is_counts)
    if may_turn:
        pilot = replace(pilot, sign=faults.likelier_sign(pilot))
    if pilot.sign:
        # The errors are first read where the curve is surely sound.
        late = min(faults.peak_of(pilot) + 2, zero + (len(x) - zero) // 3)
        sound = faults.screened(
            pilot.starting(late), everything.starting(late).used, settings.outliers
        )
        is_early = ~everything.starting(late).used
        sigma = np.where(is_early & pilot.points.is_counts, pilot.sigma, faults.scatter(sound))
        judged = replace(sound, sigma=sigma, used=sound.used | is_early)
        best, cost = faults.best_start(judged)
        if may_turn and faults.needs_both_signs(replace(judged, used=pilot.used), cost):
            pilot = replace(pilot, sign=0)
        else:
            first = best if settings.outliers else zero
            pilot = replace(sound, used=judged.used)
    pilot = faults.screened(
        pilot.starting(first), everything.starting(first).used, settings.outliers
    )
    if first > zero:
        notes.append(
            f"The points from time zero until {x[first]:.4g} do not decay as the rest do, "
            "and were left out."
        )

    if settings.rates or not x[first]:
        return replace(pilot, origin=0.0), notes
    limited = replace(pilot, fastest=max(_FARTHEST / x[first], 10 * _SLOWEST / np.ptp(x[first:])))
    is_near = limited.fastest * x[first] < 2 * _FARTHEST
    if is_near and limited.sketch().chi2 < 1.05 * pilot.sketch().chi2 + 10:
        return replace(limited, origin=0.0), notes
    notes.append(f"The amplitudes are those at time {x[first]:.6g}: time zero is too long before.")
    return pilot, notes


def _described(
    pilot: Pilot,
    settings: Settings,
    scattering: Scattering | None,
    rates: tuple[float, float],
    notes: list[str],
) -> Description:
    points, used, sketch = pilot.points, pilot.used, pilot.sketch()
    x, y, sigma = points.x[used], points.y[used], pilot.sigma[used]
    gain, known = np.full(len(x), float(pilot.sign or 1)), np.zeros(len(x))
    if pilot.is_squared:  # the square is linear about the pilot's fit, to well within the noise
        gain, known = 2 * sketch.decay[used], -(sketch.decay[used] ** 2)

    # Each point less its share of the last leaves noise that is independent.
    shares, choices = np.zeros(len(x)), dict[str, Any]()
    if points.sigma is None and not points.is_counts:
        if correlation := faults.neighbour_correlation((y - sketch.fit[used]) / sigma):
            shares[1:] = correlation * sigma[1:] / sigma[:-1] * (np.diff(np.flatnonzero(used)) == 1)
            sigma = sigma * np.sqrt(1 - correlation**2 * (shares != 0))
            choices["noise correlation"] = correlation
            notes = [*notes, *[_CORRELATED] * (correlation > 0.6)]
        if np.ptp(pilot.sigma):
            choices["noise range"] = (float(pilot.sigma.min()), float(pilot.sigma.max()))

    def whitened(values: Array) -> Array:
        return values - (shares * np.roll(values, 1, axis=0).T).T if shares.any() else values

    likelihood: GaussianNoise | PoissonNoise
    if points.is_counts:
        likelihood = PoissonNoise(y)
    elif points.sigma is None:
        likelihood = GaussianNoise(whitened(y - known), sigma, fit_scale=True)
    else:
        errors = points.sigma[np.ix_(*[used] * points.sigma.ndim)]
        likelihood = GaussianNoise(
            y - known, errors, fit_scale=None if settings.fit_scale else False
        )

    nuisance, names = Nuisance.none(x.shape), []
    if pilot.has_baseline:
        size = float(abs(y).max() + sigma.min())
        nuisance, names = nuisance.plus(whitened(np.ones(len(x))), 0.0, size), ["baseline"]
    if settings.pulse and settings.shift is None:
        slopes = pilot.kernel.at(x, pilot.origin, as_slopes=True).basis @ sketch.weights
        nuisance = nuisance.plus(whitened(slopes), 0.0, settings.pulse.fwhm / 2)
        names.append("shift")
    footprints = pilot.kernel.at(x, pilot.origin).through(lambda b: whitened(gain[:, None] * b))
    model = Model(
        footprints,
        likelihood,
        nuisance,
        not pilot.sign,
        settings.mean_atoms,
        settings.mean_amplitude,
    )

    def compare(prediction: Array) -> tuple[Array, Array]:
        bands = np.array([np.ones(len(x)), -np.roll(shares, -1)])
        fit, residuals = np.full((2, len(used)), np.nan)
        fit[used] = known + solve_banded((1, 0), bands, prediction)
        residuals[used] = likelihood.residuals(prediction)
        return points.spread(fit), points.spread(residuals)

    def derive(columns: Columns) -> Columns:
        radius = {"radius": scattering.radius(columns["rate"])} if scattering else {}
        return {"lifetime": 1 / columns["rate"], **radius}

    def averages(samples: Samples) -> Columns:
        if not (scattering and len(samples.atoms)):
            return {}
        return scattering.averages(samples.atoms[:, 0], abs(samples.atoms[:, 1]), samples.owners)

    def parameters(terms: Array) -> Columns:
        return {
            n: term + pilot.origin * (n == "shift") for n, term in zip(names, terms.T, strict=True)
        }

    is_measured = points.sigma is None and not points.is_counts
    return Description(
        kind="decay",
        model=model,
        axes=(Axis("rate", *rates, _BINS, True, settings.unit and f"1/{settings.unit}"),),
        strength="amplitude",
        data=points.given_y,
        compare=compare,
        missing=points.missing,
        outliers=points.spread(~used, False),
        x=points.given_x,
        x_label=f"time ({settings.unit})" if settings.unit else "time",
        noise_scale=float(np.median(pilot.sigma[used])) if is_measured else 1.0,
        sign=pilot.sign or 1,
        derive=derive,
        parameters=parameters,
        averages=averages,
        choices={
            "noise": "poisson" if points.is_counts else "gaussian",
            "rates": rates,
            "amplitudes": ("signed", "positive", "negative")[pilot.sign],
            **({} if pilot.has_baseline else {"baseline": 0.0}),
            **choices,
        },
        notes=(*points.notes, *notes),
    )
