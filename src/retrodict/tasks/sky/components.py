"""The components, indices and power spectra that the user asks for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array, as_real
from .emission import EMISSIONS, Band, Emission
from .mixture import mixture_for
from .units import in_microkelvin


@dataclass(frozen=True)
class Foreground:
    """A component of the user's own. Its map is in multiples of `spectrum`."""

    #: A function of an array of GHz, or a value for each channel.
    spectrum: Callable[[Array], ArrayLike] | ArrayLike
    #: Of those values.
    unit: str = "uK"
    polarised: bool = False


@dataclass(frozen=True)
class _Tabulated(Emission):
    #: Each channel's own band, since two may be equal, and its value.
    values: Sequence[tuple[Band, float]] = ()

    def through(self, bands: Sequence[Band], **changed: float) -> Array:
        by_identity = {id(band): value for band, value in self.values}
        return np.array([by_identity[id(band)] for band in bands])


def named_emissions(
    given: Any, bands: Sequence[Band], frequencies: Sequence[float]
) -> dict[str, Emission] | None:
    """From names, and from mappings of names to spectra. None stays None."""
    if given is None:
        return None
    emissions = {}
    for entry in [given] if isinstance(given, str | Mapping) else given:
        for name, own in (entry if isinstance(entry, Mapping) else {entry: None}).items():
            if own is None and name not in EMISSIONS:
                raise ValueError(
                    f"The component {name!r} is unknown: use {', '.join(EMISSIONS)}, "
                    "or give its spectrum."
                )
            if own is not None and name in ("cmb", "kinetic_sz"):
                raise ValueError(f"The spectrum of {name} is fixed: give yours another name.")
            emissions[str(name)] = (
                EMISSIONS[name] if own is None else _own(name, own, bands, frequencies)
            )
    if not emissions:
        raise ValueError("`components` is empty.")
    return emissions


def for_field(
    emissions: Mapping[str, Emission] | None,
    indices: Mapping[str, Any] | None,
    bands: Sequence[Band],
    spin: int,
) -> Mapping[str, Emission]:
    """Those that temperature or polarisation has, starting from the user's indices."""
    if emissions is None:
        emissions = mixture_for(bands, None, derivatives=False, polarised=bool(spin)).components
    chosen = {name: one for name, one in emissions.items() if one.is_polarised or not spin}
    for name, given in (indices or {}).items():
        if name not in chosen and spin:
            continue
        if name not in chosen:
            raise ValueError(
                f"`indices` names {name!r}, but the components are {', '.join(chosen)}."
            )
        own = dict(chosen[name].indices)
        for index, value in (given if isinstance(given, Mapping) else {"index": given}).items():
            if index not in own:
                raise ValueError(f"The component {name} has no {index!r} to set.")
            number = as_real(value, index)
            if number.ndim or not np.isfinite(number) or (index == "temperature" and number < 1):
                raise ValueError(f"The {index} of {name} cannot be {value}.")
            own[index] = float(number)
        chosen[name] = replace(chosen[name], indices=own)
    return chosen


def given_spectra(
    spectra: Mapping[Any, Any] | None, components: Mapping[str, Emission], lmax: int, spin: int
) -> dict[Any, Array]:
    """Each is C_l from l = 0: of temperature, or as rows TT, EE and BB."""
    chosen = {}
    for key, values in (spectra or {}).items():
        names = [key] if isinstance(key, str) else list(key)
        if not (set(names) <= set(components) and len(names) <= 2):
            if spin:
                continue
            raise ValueError(
                f"`spectra` names {key!r}, but the components are {', '.join(components)}."
            )
        table = np.atleast_2d(as_real(values, "spectrum"))
        if table.ndim > 2 or len(table) not in (1, 3, 4) or table.shape[1] <= lmax:
            raise ValueError(
                f"The spectrum of {key!r} must run from l = 0 to {lmax}, alone or as TT, EE, BB."
            )
        table = table[:3, : lmax + 1]
        if not np.isfinite(table).all() or (len(set(names)) == 1 and table.min() < 0):
            raise ValueError(f"The spectrum of {key!r} holds negative or infinite powers, or NaN.")
        if len(table) == 3 or not spin:
            chosen[names[0] if len(set(names)) == 1 else tuple(names)] = (
                table[1:] if spin else table[0]
            )
    return chosen


def _own(name: str, given: Any, bands: Sequence[Band], frequencies: Sequence[float]) -> Emission:
    own = given if isinstance(given, Foreground) else Foreground(given)
    spectrum, unit = own.spectrum, "multiples of its spectrum"
    emission: Emission
    if callable(spectrum):

        def law(ghz: Array) -> Array:
            factors = [in_microkelvin(own.unit, Band.at(one), one) for one in ghz]
            return as_real(spectrum(ghz), f"spectrum of {name}") * factors

        emission = Emission(law, unit, is_polarised=own.polarised)
    else:
        values = as_real(spectrum, f"spectrum of {name}")
        if values.shape != (len(bands),):
            raise ValueError(f"The spectrum of {name} needs a value for each of {len(bands)} maps.")
        values *= [in_microkelvin(own.unit, *one) for one in zip(bands, frequencies, strict=True)]
        pairs = list(zip(bands, values, strict=True))
        emission = _Tabulated(np.ones_like, unit, is_polarised=own.polarised, values=pairs)
    seen = emission.through(bands)
    if not (np.isfinite(seen).all() and seen.any()):
        raise ValueError(f"The spectrum of {name} must be finite, and not zero in every channel.")
    return emission
