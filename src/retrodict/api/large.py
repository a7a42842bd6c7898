"""Whether data are deconvolved whole, in tiles, or not at all."""

from dataclasses import replace
from typing import Any

from ..extras import need_dask
from ..memory import as_bytes, share_heaps, size_text
from ..methods import Options
from ..scale.budget import TooLargeError, active_client, default_budget, local_budget
from ..scale.frames import Frames, is_dask
from ..scale.plan import learned_course, make_plan, whole_needs
from ..scale.tile import Fit
from ..tasks.job import Settings


def within_memory(
    fit: Fit, data: Any, psf: Any, settings: Settings, options: Options, memory: Any, tile: Any
) -> Any:
    share_heaps()
    frames, courses, cause = Frames(data, psf, settings, options), None, "Fitting in tiles"
    given = None if memory is None else as_bytes(memory)
    is_asked = frames.is_varying or any(map(is_dask, frames.arrays))
    if tile is False and is_asked:
        raise ValueError("Dask arrays, and a PSF that varies, are always fitted in tiles.")
    if tile is False or (tile is None and not is_asked):
        room, (needed, most) = min(local_budget(), given or float("inf")), whole_needs(frames)
        if most <= room:
            return fit(data, psf, settings, options, None)
        if needed > room or frames.count > 1:
            needed = needed if needed > room else most
        else:  # it depends on the prior
            courses = [learned_course(frames, next(iter(frames)), room)]
            needed, lessons = courses[0].footprint(frames.field), courses[0].lessons
            if lessons and needed <= room:
                own = None if frames.is_psf_learned else psf
                return fit(data, own, settings, options, replace(lessons, psf=psf))
        cause = (
            f"Fitting data of shape {frames.layout.shape} whole needs about {size_text(needed)} "
            f"of memory, but {size_text(room)} can be used"
        )
        if tile is False:
            raise TooLargeError(f"{cause}.")
        cause += ", and fitting in tiles"
    need_dask(cause)
    from .tiled import TiledPosterior

    # On a cluster the user knows best; here, no more can be had than is free.
    is_given = given is not None and (active_client() is not None or given <= default_budget())
    budget = (lambda: given) if given and is_given else default_budget
    plan = make_plan(frames, fit, budget, tile, cause, courses)
    return TiledPosterior(plan, options.progress, is_budget_given=is_given)
