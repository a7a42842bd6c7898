"""The visibilities of `image_visibilities`, and the counts of `image_counts`."""

from dataclasses import replace
from typing import Any

from ...arrays.labelled import aligned, bare, sigma_of
from ...arrays.units import Unit, as_unit, in_unit, unit_name, unit_of, unit_product
from ...io.observations import Collimators, Visibilities


def plain_visibilities(observed: Visibilities, pixel: Any) -> Visibilities:
    """In the pointing's units. Those that it lacks come from the quantities."""
    values, pointing = observed.values, observed.pointing
    u, v = (_without_cycles(aligned(one, values, "baseline")) for one in (observed.u, observed.v))
    unit = pointing.unit or unit_name(unit_of(pixel) or unit_product((unit_of([u, v]), -1)))
    flux_unit = pointing.flux_unit or unit_name(unit_of(values))
    sigma = sigma_of(values) if observed.sigma is None else observed.sigma
    return replace(
        observed,
        u=_frequencies(u, unit, "u"),
        v=_frequencies(v, unit, "v"),
        values=in_unit(values, flux_unit or None, "visibility"),
        sigma=in_unit(aligned(sigma, values, "sigma"), flux_unit or None, "sigma"),
        groups=bare(aligned(observed.groups, values, "group")),
        pointing=replace(pointing, unit=unit, flux_unit=flux_unit),
    )


def plain_counts(counts: Any, collimators: Any, pixel: Any) -> tuple[Any, Any]:
    """Likewise. A flux is in the unit of the counts over that of the exposure."""
    if not isinstance(collimators, Collimators):
        return counts, collimators
    pointing, own = collimators.pointing, unit_of(counts)
    unit = pointing.unit or unit_name(unit_of(pixel) or unit_of(collimators.pitch))
    exposure = unit_of(collimators.exposure)
    if exposure is not None and pointing.flux_unit:
        exposure = unit_product((own or "count", 1), (pointing.flux_unit, -1))
    flux_unit = pointing.flux_unit or unit_name(unit_product((own, 1), (exposure, -1)))
    units = {"pitch": unit or None, "angle": "rad", "phase": "rad", "amplitude": ""}
    units |= {"exposure": exposure, "background": own}
    columns = {
        name: in_unit(aligned(getattr(collimators, name), counts, name), wanted, name)
        for name, wanted in units.items()
    }
    pointing = replace(pointing, unit=unit, flux_unit=flux_unit)
    return in_unit(counts, own, "counts"), replace(collimators, **columns, pointing=pointing)


def _without_cycles(frequencies: Any) -> Any:
    """To astropy a cycle is an angle of its own, which would cancel that of the sky."""
    unit = unit_of(frequencies)
    if unit is None or as_unit("cycle") not in getattr(unit, "bases", ()):
        return frequencies
    return in_unit(frequencies, unit, "baseline") << unit / as_unit("cycle")


def _frequencies(given: Any, unit: Unit, name: str) -> Any:
    own = unit_of(given)
    if own is None:
        return bare(given)
    if unit and own.is_equivalent("") and as_unit(unit).is_equivalent("rad"):  # in wavelengths
        given = in_unit(given, "", name) << as_unit("1/rad")
    return in_unit(given, unit_product((unit, -1)), name)
