"""From rows to an image: the grid, the rows that it can use, their errors, and the method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ...arrays import Array, Shape, one_blas_thread, require_gpu
from ...inference import Outcome
from ...memory import require
from ...methods import METHODS, Options, check_options
from ...methods.compact import SIGNED, Span, image_by
from ...methods.compact.blobs import Trial
from .calibration import Policy, calibrate
from .cash import by_cash
from .counts import Bins
from .grid import beyond_a_gap, check_grid, choose_grid
from .rows import Grid, Sampled
from .visibilities import Fringes

#: Why a row was left out, by its code.
REASONS = np.array(
    [
        "",
        "flagged",
        "repeats a row",
        "too coarse for the field",
        "too fine for the pixel",
        "outlier",
    ]
)
_FLAGGED, _REPEAT, _COARSE, _FINE, _OUTLIER = range(1, 6)
# A fringe this many fields long tells a source in the field from none round it.
_WIDEST_FRINGE = 30.0
#: A noise scale above this more likely comes of a wrong model than of wrong errors.
MISFIT = 4.0
_BYTES_A_PIXEL, _BYTES_A_ROW = 700, 800


@dataclass(frozen=True)
class Request:
    shape: int | Sequence[int] | None
    pixel: float | None
    centre: Sequence[float]
    method: str
    #: Its width is an angle.
    options: Options
    policy: Policy
    flux: float | tuple[float, float] | None = None


@dataclass(frozen=True)
class Imaged:
    outcome: Outcome
    grid: Grid
    #: For every row, an index into REASONS.
    reasons: Array
    #: For each group.
    scales: Array
    back_projection: Array


@one_blas_thread()
def image(rows: Sampled, groups: int, request: Request) -> Imaged:
    options, policy = request.options, request.policy
    check_options(request.method, options)
    if (device := options.device or "cpu") == "cuda":
        require_gpu()
    shape, centre = check_grid(request.shape, request.pixel, request.centre)
    if not rows.is_usable.any():
        raise ValueError("There are no usable rows: all are flagged, zero or not finite.")
    _require_memory(rows, shape or (1, 1))
    reasons, usable = np.where(rows.is_usable, 0, _FLAGGED), np.flatnonzero(rows.is_usable)
    is_apart = np.zeros(len(reasons), bool)
    if isinstance(rows, Fringes):
        reasons[usable[rows.select(rows.is_usable).repeats()]] = _REPEAT
        is_apart[usable] = beyond_a_gap(rows.length[usable])
    linked = rows.select((reasons == 0) & ~is_apart)

    def pilot_on(grid: Grid) -> Trial | None:
        options.progress("Finding the field")
        held, plain = (
            linked.select(linked.is_held(grid.pixel)),
            Options(width=0.5, seed=options.seed),
        )
        span = Span(held.response(replace(grid, device=device)), held.cells(grid))
        return calibrate(held, span, groups, policy, plain, rounds=2).pilot

    grid = replace(choose_grid(linked, shape, request.pixel, centre, pilot_on), device=device)
    _require_memory(rows, grid.shape)
    reasons[is_apart & (_WIDEST_FRINGE * max(grid.shape) * grid.pixel * rows.length < 1)] = _COARSE
    reasons[(reasons == 0) & ~rows.is_held(grid.pixel)] = _FINE
    used = np.flatnonzero(reasons == 0)
    if not rows.length[used].any():
        coarsest = 0.5 / linked.length[linked.length > 0].min(initial=np.inf)
        raise ValueError(
            f"A pixel of {grid.pixel:g} holds none of the fringes; even the widest needs one under "
            f"{coarsest:.3g}. Check that the pixel and the frequencies have the same unit of angle."
        )

    kept = rows.select(reasons == 0)
    if request.flux is not None and isinstance(kept, Fringes):
        kept = kept.with_flux(request.flux)
    options = replace(options, width=options.width and options.width / grid.pixel)
    span = Span(kept.response(grid), kept.cells(grid))
    found = calibrate(kept, span, groups, policy, options)
    if (
        request.method in SIGNED
        and not policy.is_guess
        and np.median(found.weights.scales[kept.group]) > MISFIT
    ):
        # No positive pilot fits, so its residuals say nothing of the errors.
        found = calibrate(kept, span, groups, Policy(False, False), options, rounds=1)
        outcome = METHODS[request.method](found.view.response, found.view.likelihood, options)
    else:
        outcome = image_by(request.method, found.view, found.pilot, options)
    if isinstance(kept, Bins):
        outcome = by_cash(outcome, kept, span, found)
    weights = found.weights
    reasons[used[weights.is_outlier[: len(used)]]] = _OUTLIER
    weight = weights.deviation**-2 * (~weights.is_outlier & (kept.group >= 0))
    dirty = kept.back_projection(span.response, weight)
    return Imaged(outcome, grid, reasons, weights.scales[:-1], dirty)


def _require_memory(rows: Sampled, shape: Shape) -> None:
    needed = _BYTES_A_PIXEL * prod(shape) + _BYTES_A_ROW * len(rows.u)
    require(needed, f"imaging {len(rows.u)} rows onto {shape[0]} x {shape[1]} pixels")
