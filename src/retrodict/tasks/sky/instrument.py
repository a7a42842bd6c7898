"""An instrument's channels: their bands, beams and depths."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array, as_real
from ...arrays.units import settle_units
from .emission import T_CMB, Band
from .units import ARCMIN, slope

SIGMA_PER_FWHM = (8 * np.log(2)) ** -0.5
# A beam below this has nothing more to show.
FAINT = 0.01


@dataclass(frozen=True)
class Instrument:
    """Channels are known by their place, since two can share a frequency."""

    #: In GHz.
    frequencies: tuple[float, ...]
    #: In arcminutes.
    fwhm: tuple[float, ...]
    #: The noise in temperature, in microkelvin arcminutes. In Q and U it is sqrt 2 times this.
    depth: tuple[float, ...]
    #: By default, every channel is.
    polarised: tuple[bool, ...] | None = None

    def __post_init__(self) -> None:
        settle_units(self, frequencies="GHz", fwhm="arcmin", depth="uK arcmin")

    @classmethod
    def named(cls, name: str | Instrument) -> Instrument:
        if isinstance(name, Instrument):
            return name
        if str(name).lower() not in _PRESETS:
            raise ValueError(f"The instrument {name!r} is unknown: use {' or '.join(_PRESETS)}.")
        return _PRESETS[name.lower()]


def _planck_as_planned() -> Instrument:
    fwhm = (33, 23, 14, 10, 10.7, 8, 5.5, 5, 5, 5)
    # Millionths of the CMB's temperature in a beam, whose area is taken as FWHM squared.
    per_beam = (1.6, 2.4, 3.6, 4.3, 1.7, 2.0, 4.3, 14.4, 147, 6670)
    return Instrument(
        (30, 44, 70, 100, 100, 143, 217, 353, 545, 857),
        fwhm,
        tuple(noise * T_CMB * width for noise, width in zip(per_beam, fwhm, strict=True)),
        tuple(channel not in (4, 8, 9) for channel in range(10)),
    )


_PRESETS = {"planck": _planck_as_planned()}


def for_each(given: Any, count: int, name: str) -> list[Any]:
    """An option's entry for each channel. One number or word serves them all."""
    if isinstance(given, str) or not np.iterable(given):
        return [given] * count
    entries = list(given)
    if len(entries) != count:
        raise ValueError(f"There are {count} maps, but `{name}` has {len(entries)} entries.")
    return entries


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    number = as_real(value, name)
    if number.ndim or not (np.isfinite(number) and (number > 0 or (or_zero and number == 0))):
        raise ValueError(f"The {name} must be a positive number, not {value}.")
    return float(number)


def band_of(bandpass: Any) -> Band:
    """From (GHz, transmission), where the transmission is the response to intensity."""
    table = as_real(bandpass, "bandpass")
    if table.ndim != 2 or len(table) != 2 or table.shape[1] < 2 or not np.isfinite(table).all():
        raise ValueError("A bandpass is a pair of finite arrays: (GHz, transmission).")
    ghz, transmission = table[:, np.argsort(table[0])]
    steps = np.diff(ghz, prepend=ghz[0]) + np.diff(ghz, append=ghz[-1])
    # Published tables start at zero, and run on to where the CMB's exponential overflows.
    used = (ghz > 0) & (ghz < 5000) & (transmission != 0)
    weights = (transmission * steps)[used] * slope(ghz[used])
    if not weights.sum() > 0:
        raise ValueError("A bandpass transmits nothing below 5000 GHz.")
    return Band(ghz[used], weights / weights.sum())


def gaussian_beam(fwhm: float, lmax: int, spin: int = 0) -> Array:
    ell = np.arange(lmax + 1.0)
    return np.exp(
        -0.5 * (ell * (ell + 1) - spin**2).clip(0) * (fwhm * ARCMIN * SIGMA_PER_FWHM) ** 2
    )


@dataclass(frozen=True)
class Beam:
    #: In arcminutes. For a table, that of the Gaussian that matches it at half its height.
    fwhm: float
    #: [temperature or polarisation, multipole]
    table: Array | None = None

    @classmethod
    def of(cls, given: Any) -> Beam:
        """From a FWHM, or a transfer function by multipole."""
        if np.ndim(given) == 0:
            return cls(positive(given, "FWHM", or_zero=True))
        table = np.atleast_2d(as_real(given, "beam"))
        if table.ndim > 2 or len(table) > 2 or table.shape[1] < 4 or not np.isfinite(table).all():
            raise ValueError("A beam is a FWHM, or finite values for l = 0, 1, 2 and so on.")
        if not 0.5 < table[0].max() < 2:
            raise ValueError(f"A tabulated beam must peak near 1, not at {table[0].max():.3g}.")
        half = int(np.flatnonzero(table[0] >= 0.5)[-1])
        fall = max(np.log(table[0].max() / table[0, half]), 0)
        sigma = np.sqrt(2 * fall / max(half * (half + 1), 1))
        return cls(float(sigma / SIGMA_PER_FWHM / ARCMIN), table)

    @property
    def known_to(self) -> float:
        """The last multipole of a table that stops before the beam has faded."""
        is_cut = self.table is not None and abs(self.table[0, -1]) > FAINT
        return self.table.shape[1] - 1 if self.table is not None and is_cut else np.inf

    def transfer(self, lmax: int, spin: int = 0) -> Array:
        if self.table is None:
            return gaussian_beam(self.fwhm, lmax, spin)
        if lmax > self.known_to:
            raise ValueError(f"A tabulated beam ends at l = {self.known_to}, but lmax is {lmax}.")
        values = self.table[-1 if spin else 0, : lmax + 1]
        return np.pad(values, (0, lmax + 1 - len(values)))
