"""Maps with their bands, beams, noise and masks, as the separation takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, as_real
from ...io.healpix import SkyMap, is_unseen
from .emission import Band
from .instrument import FAINT, SIGMA_PER_FWHM, Beam, band_of, gaussian_beam, positive
from .maps import OnDemand, companion, stokes
from .pixels import Pixels
from .records import Channels
from .spikes import find_spikes
from .units import ARCMIN, in_microkelvin

# The most that the default beam of the results may be at lmax. A sharper cut rings.
_AT_THE_CUT = 0.25
# As many as the sphere has up to the quadrupole.
_FEWEST_MODES = 9


@dataclass(frozen=True)
class Channel:
    """One map in the user's layout and unit, and what is known of it."""

    values: Array
    frequency: float
    band: Band
    beam: Beam
    #: Microkelvin for a unit of the values.
    factor: float
    #: For temperature and for polarisation: a power, powers by multipole, or None.
    noise: tuple[Array | None, Array | None]
    variance: Array | None


def beam_of(one: SkyMap, number: int, fwhm: Any, beam: Any) -> Beam:
    given = next((value for value in (beam, fwhm, one.fwhm) if value is not None), None)
    if given is None:
        raise ValueError(f"The beam of {_named(one, number)} is not known: give `fwhm`.")
    return Beam.of(given)


def channel_of(
    one: SkyMap,
    number: int,
    beam: Beam,
    pixels: Pixels,
    frequency: Any,
    bandpass: Any,
    unit: str | None,
    depth: Any,
    polarised_depth: Any,
    noise: Any,
    variance: Any,
) -> Channel:
    """What the user gives replaces what the file says."""
    frequency = one.frequency if frequency is None else positive(frequency, "frequency")
    if frequency is None and bandpass is None:
        raise ValueError(
            f"The frequency of {_named(one, number)} is not known: give `frequencies`."
        )
    band = Band.at(frequency or 0) if bandpass is None else band_of(bandpass)
    frequency = frequency or band.centre
    if not 0.01 < frequency < 5000:
        raise ValueError(f"Frequencies are in GHz, below 5000, so {frequency:g} cannot be one.")
    if (unit := unit or one.unit) is None and one.name:
        raise ValueError(f"{one.name} does not state its unit: give `unit`.")
    factor = in_microkelvin(unit or "uK", band, frequency)
    if variance is not None:
        variance = companion(variance, pixels, "variance", has_stokes=True)
    powers = _noise_powers(depth, polarised_depth, noise)
    variance = one.variance if variance is None else variance
    return Channel(one.values, frequency, band, beam, factor, powers, variance)


def resolution(
    beams: Sequence[Beam], pixels: Pixels, lmax: int | None, fwhm_out: float | None
) -> tuple[int, float, list[str]]:
    """lmax, the results' FWHM, and notes. By default, nothing is asked that no channel has seen."""
    usual, greatest = pixels.multipoles
    if fwhm_out is not None:
        fwhm_out = positive(fwhm_out, "fwhm_out", or_zero=True)
    if lmax is not None and not (2 <= lmax <= greatest and lmax == int(lmax)):
        raise ValueError(
            f"For these pixels lmax is a whole number from 2 to {greatest}, not {lmax}."
        )
    limit = int(lmax or min(usual, *(beam.known_to for beam in beams)))
    sharpest = np.max([beam.transfer(limit) for beam in beams], axis=0)
    is_seen = sharpest >= (FAINT if lmax is None else FAINT**3)
    if lmax is None and fwhm_out is not None:
        is_seen &= gaussian_beam(fwhm_out, limit) >= FAINT**2
    reach, notes = max(int(np.flatnonzero(is_seen)[-1]), 2), []
    if lmax is not None and reach < lmax:
        notes.append(f"Every beam has vanished beyond l = {reach}, so that is lmax.")
    if fwhm_out is None:
        least = np.sqrt(-2 * np.log(_AT_THE_CUT)) / reach / SIGMA_PER_FWHM / ARCMIN
        fwhm_out = max(float(np.median([beam.fwhm for beam in beams])), float(f"{least:.3g}"))
    elif gaussian_beam(fwhm_out, reach)[-1] > sharpest[reach] / FAINT:
        notes.append(
            f"A beam of {fwhm_out:g} arcmin is much sharper than any channel's, so the smallest "
            "scales come from the prior."
        )
    return reach, fwhm_out, notes


@dataclass(frozen=True)
class Field:
    """The temperature or the polarisation of the channels that have it."""

    spin: int
    every_channel: Sequence[Channel]
    pixels: Pixels
    #: By the user.
    excluded: Array

    @cached_property
    def _gaps(self) -> tuple[list[int], Array, int]:
        members, maps, gaps = [], list[Array](), self.excluded.copy()
        for index, channel in enumerate(self.every_channel):
            values = stokes(channel.values, self.pixels, self.spin)
            if values is None:
                continue
            missing = is_unseen(values).any(axis=0) if self.spin else is_unseen(values)
            if self.spin and (missing.all() or not values.any()):
                continue
            if (variance := self._variance(index)) is not None:
                missing |= is_unseen(variance) | (variance <= 0)
            if missing.all():
                raise ValueError(f"Map {index + 1} has no usable pixel.")
            gaps |= missing
            members.append(index)
            maps += list(values) if self.spin else [values]
        if gaps.all():
            raise ValueError("No pixel is both unmasked and observed in every channel.")
        spikes = find_spikes(maps, gaps, self.pixels) if maps else np.zeros(0, int)
        gaps.flat[spikes] = True
        return members, gaps, len(spikes)

    @property
    def members(self) -> list[int]:
        return self._gaps[0]

    @property
    def mask(self) -> Array:
        """In the user's layout: True on what is masked, or missing or a spike in any map."""
        return self._gaps[1]

    @property
    def notes(self) -> list[str]:
        note = f"{self._gaps[2]} pixels are spikes in one map alone, and were left out of all."
        return [f"In polarisation: {note}" if self.spin else note] if self._gaps[2] else []

    def beam(self, transfer: Array, *, pixel_window: bool) -> Array:
        window = self.pixels.window(transfer.shape[-1] - 1, self.spin) if pixel_window else 1
        return transfer * window

    def channels(self, lmax: int, *, pixel_window: bool) -> Channels:
        own = [self.every_channel[index] for index in self.members]
        beams = np.array([channel.beam.transfer(lmax, self.spin) for channel in own])
        harmonics, mask = self.pixels.harmonics(lmax, self.spin), self.pixels.inward(self.mask)
        if harmonics.input_shape[-1] < _FEWEST_MODES:
            raise ValueError(f"The patch is too small for its beams, or for lmax = {lmax}.")
        if (margin := self.pixels.margin) is not None:
            mask = mask | margin
        is_uneven = any(channel.variance is not None for channel in own)
        return Channels(
            harmonics,
            OnDemand(self._map, self.members),
            [channel.band for channel in own],
            self.beam(beams, pixel_window=pixel_window),
            np.array([self._noise(index, lmax) for index in self.members]),
            mask if mask.any() else None,
            OnDemand(self._unevenness, self.members) if is_uneven else None,
        )

    def _map(self, index: int) -> Array:
        channel = self.every_channel[index]
        values = stokes(channel.values, self.pixels, self.spin)
        assert values is not None
        if self.mask.any():  # before the unit's factor, which could make UNSEEN overflow
            axes = tuple(range(-self.mask.ndim, 0))
            typical = values.mean(axes, float, keepdims=True, where=~self.mask)
            values = np.where(self.mask, typical.astype(values.dtype), values)
        return self.pixels.inward(values if channel.factor == 1 else values * channel.factor)

    def _variance(self, index: int) -> Array | None:
        """In the map's own unit. With one map for all three, Q and U have twice I's."""
        variance = self.every_channel[index].variance
        if variance is None:
            return None
        own = stokes(variance, self.pixels, self.spin)
        return 2 * variance if own is None else own.mean(axis=0) if self.spin else own

    def _unevenness(self, index: int) -> Array | None:
        if (variance := self._variance(index)) is None:
            return None
        mean = float(variance.mean(where=~self.mask, dtype=float))
        return self.pixels.inward(np.where(self.mask, mean, variance) / mean)

    def _noise(self, index: int, lmax: int) -> Array:
        channel = self.every_channel[index]
        power = channel.noise[bool(self.spin)]
        if power is None and (variance := self._variance(index)) is not None:
            mean = variance.mean(where=~self.mask, dtype=float)
            power = mean * (channel.factor * self.pixels.side) ** 2
        if power is None or not power.ndim:
            return np.full(lmax + 1, np.nan if power is None else power)
        if len(power) <= lmax:
            raise ValueError(f"A noise spectrum ends at l = {len(power) - 1}, but lmax is {lmax}.")
        # Tables often hold zero for the monopole and the dipole.
        return np.r_[np.where(power[:2] > 0, power[:2], power[2]), power[2 : lmax + 1]]


def _noise_powers(depth: Any, polarised_depth: Any, noise: Any) -> tuple[Any, Any]:
    own, polarised = (
        None if one is None else np.array((positive(one, "depth") * ARCMIN) ** 2)
        for one in (depth, polarised_depth)
    )
    if noise is not None:
        if own is not None:
            raise ValueError("A channel has both a `depth` and a `noise` spectrum: give one.")
        table = np.atleast_2d(as_real(noise, "noise"))
        is_spectrum = table.ndim == 2 and len(table) <= 2 and table.shape[1] > 2
        if not (is_spectrum and np.isfinite(table).all() and (table[:, 2:] > 0).all()):
            raise ValueError("A channel's `noise` is its positive power at l = 0, 1, 2 and so on.")
        own, polarised = table[0], table[1] if len(table) == 2 else polarised
    return own, 2 * own if polarised is None and own is not None else polarised


def _named(one: SkyMap, number: int) -> str:
    return one.name or f"map {number}"
