"""Deciding how large data are cut up, and making the choices that all their tiles share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ..arrays import Shape
from ..io.stored import Stored, Window
from ..memory import size_text
from ..methods.options import Strip, quietly
from ..tasks.deconvolve import learn, sample_side
from ..tasks.job import Lessons
from ..tasks.psf.profiles import per_axis
from .budget import local_budget
from .footprint import TO_LEARN, Footprint, field_range
from .frames import Frame, Frames
from .sample import PIXELS, draw_sample
from .tile import Fit, Record, Tile, choices_of
from .tiling import AMPLE_PIXELS, Index, Tiling, halo_for, tiling_for

# For each number of axes, the default side of tiles whose PSF is a function of position.
_VARYING_SIDE = {1: 4096, 2: 256, 3: 128}
# A PSF that varies may be this much wider elsewhere than where it was learned.
_WIDENING = 1.5
# The stars that make a PSF need blocks this many times larger than the patches.
_FOR_STARS = 4
# Up to these bytes all of a frame is looked at, which gives exactly a whole fit's choices.
_MOST_TO_LEARN = 2.5e9


@dataclass(frozen=True)
class Course:
    """How one frame is fitted."""

    frame: Frame
    footprint: Footprint
    halo: Shape
    #: None if the frame is fitted whole, and makes its own choices.
    lessons: Lessons | None = None
    #: Its busiest block.
    busiest: Window | None = None


@dataclass(frozen=True)
class Plan:
    frames: Frames
    fit: Fit
    courses: Sequence[Course]
    #: The bytes that the fits in one process may hold together.
    budget: int
    #: The most that a tile's core may span.
    largest: Shape

    @cached_property
    def tilings(self) -> list[Tiling]:
        return [self._tiling(course) for course in self.courses]

    def tile(self, course: Course, tiling: Tiling, index: Index, window: Window) -> Tile:
        """`window` is where the PSF is taken."""
        frames, psfs = self.frames, self.frames.psfs(course.frame, window)
        is_learned = course.lessons and frames.is_psf_learned
        fitter = replace(frames.fitter, options=replace(frames.fitter.options, progress=quietly))
        return Tile(
            *(self.fit, fitter, course.lessons, None if is_learned else psfs),
            *(tiling, index, frames.factors, frames.dtype),
            *(course.footprint(tiling.side), self.budget),
        )

    def posterior(self, course: Course, window: Window) -> Any:
        """Of one window, fitted here and now; None if it holds no data."""
        tile = self.tile(course, self.tilings[course.frame.number], (), window)
        return tile.posterior(course.frame.read([window])[0])

    def choices(self, course: Course) -> Record:
        """As far as they are known before the tiles are fitted."""
        post = course.busiest and self.posterior(course, course.busiest)
        return choices_of(post) if post else {}

    def _tiling(self, course: Course) -> Tiling:
        field, needs = self.frames.field, course.footprint
        if course.lessons is None:
            return Tiling(field, (1,) * len(field), course.halo)
        return tiling_for(field, course.halo, self.largest, lambda s: needs(s) <= self.budget)


def whole_needs(frames: Frames) -> tuple[int, int]:
    """The least and the most bytes to fit the data whole, whichever prior is chosen."""
    fewest, most = field_range(frames.fitter.settings.method)
    least, largest = (frames.count * frames.footprint(n)(frames.field) for n in (fewest, most))
    return least, largest


def make_plan(
    frames: Frames,
    fit: Fit,
    room: Callable[[], int],
    tile: Any,
    cause: str,
    courses: Sequence[Course] | None,
) -> Plan:
    """`cause` says why tiles are wanted, and ends in a subject. `courses` may be known already."""
    budget = room()
    settings, field = frames.fitter.settings, frames.field
    if frames.is_varying and frames.is_psf_learned:
        raise ValueError("A PSF that varies can be neither refined nor built from stars.")
    for values in frames.arrays:
        if isinstance(values, Stored):  # a damaged file should fail now, not after hours
            values[tuple(slice(n - 1, n) for n in values.shape)]
    largest, worst = _largest(frames, tile), frames.footprint(field_range(settings.method)[1])
    is_periodic = settings.boundary == "periodic"
    is_small = prod(field) <= AMPLE_PIXELS or is_periodic
    if is_small and worst(field) <= budget and largest == field and not frames.is_varying:
        courses = [Course(frame, worst, (0,) * len(field)) for frame in frames]
    elif is_periodic:
        raise ValueError(f"{cause} needs open edges, not periodic ones.")
    reach = largest if frames.is_varying else None
    courses = courses or [learned_course(frames, frame, budget, reach) for frame in frames]
    budget = room()  # the solvers are loaded by now, and their threads started
    plan = Plan(frames, fit, courses, budget, largest)
    for course, tiling in zip(plan.courses, plan.tilings, strict=True):
        if (needed := course.footprint(tiling.side)) > budget:
            raise ValueError(
                f"The smallest tile for this PSF, of shape {tiling.side}, needs about "
                f"{size_text(needed)} of memory, but {size_text(budget)} can be used."
            )
    return plan


def _largest(frames: Frames, tile: Any) -> Shape:
    field = frames.field
    if tile is not None and tile is not True:
        sides = per_axis(tile, len(field), "tile")
        if not sides.min() >= 1:
            raise ValueError(f"A tile's side must be one pixel or more, not {tile}.")
    elif frames.grid:  # two tiles a cell
        sides = np.ceil(np.divide(field, [2 * n if n > 1 else 1 for n in frames.grid]))
    else:
        sides = np.array(_VARYING_SIDE[len(field)] if frames.is_varying else field)
    return tuple(np.minimum(sides, field).astype(int).tolist())


def learned_course(
    frames: Frames, frame: Frame, budget: float, reach: Shape | None = None
) -> Course:
    fitter, field = frames.fitter, frames.field
    room = min(budget, local_budget(), _MOST_TO_LEARN) / (TO_LEARN * len(frames.arrays))
    is_whole = not reach and prod(field) <= max(room / prod(frames.factors), PIXELS)
    psfs = frames.psfs(frame, tuple(slice(0, n) for n in field))
    side = patch = sample_side(psfs[0], field, fitter.settings)
    if any(isinstance(one, str) for one in psfs):
        side = tuple(p * min(_FOR_STARS, n // p) for p, n in zip(patch, field, strict=True))
    fitter.options.progress("Surveying the data")
    sample, busiest, drawn = draw_sample(frame, field, side, reach, is_whole=is_whole)
    if not is_whole:
        block = tuple(np.multiply(patch, frames.factors).tolist())
        options = replace(fitter.options, strip=Strip(block, drawn if side == patch else None))
        fitter = replace(
            fitter, settings=replace(fitter.settings, boundary="open"), options=options
        )
    lessons = learn(*fitter.arguments(sample, frames.psfs(frame, busiest)))
    learned = [psf for channel in lessons.psfs for psf in channel]
    halo = np.array(halo_for(learned, frames.factors)) * (_WIDENING if frames.is_varying else 1)
    needs = frames.footprint(lessons.fields, np.max([psf.shape for psf in learned], 0).tolist())
    return Course(frame, needs, tuple(halo.astype(int).tolist()), lessons, busiest)
