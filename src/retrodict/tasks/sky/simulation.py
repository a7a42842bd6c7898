"""A made-up microwave sky with every component, as an instrument would see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array
from .emission import EMISSIONS
from .instrument import Instrument, gaussian_beam, positive
from .pixels import Flat, Healpix, Pixels
from .sizes import require_simulation
from .units import ARCMIN, slope

#: The mean of each index, and its scatter over the sky when it varies.
INDICES = {"dust": (1.54, 0.05), "synchrotron": (-3.0, 0.1)}
_DUST_KELVIN = 20.0
# In each component's unit: its brightness at high latitude, and how much more the plane has.
# Then the scatter of its logarithm, and its polarised fraction.
_GALAXY = {
    "dust": (8.0, 60.0, 0.6, 0.08),
    "synchrotron": (25.0, 12.0, 0.35, 0.15),
    "free_free": (3.0, 200.0, 0.8, 0.0),
}
_CLUSTERS_A_STERADIAN = 240


@dataclass(frozen=True, eq=False)
class SimulatedSky:
    #: [channel, ...] in microkelvin of CMB. Q and U are NaN in a channel that has none.
    maps: Array
    #: What `separate` needs to be told of them.
    options: Mapping[str, Any]
    #: The point sources' positions, `is_radio`, and `flux` [source, channel] in janskys.
    sources: Mapping[str, Array]
    #: The spectral indices that vary, as maps.
    indices: Mapping[str, Array]
    #: The CMB's C_l: TT, EE and BB.
    cmb_spectra: Array
    _modes: Mapping[str, Sequence[Array]]
    _pixels: Pixels

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(self._modes)

    def truth(self, name: str, fwhm: float = 0.0) -> Array:
        """A component through a beam, in the unit and shape that `separate` gives it."""
        if name not in self._modes:
            raise ValueError(f"There is no component {name!r}, only {', '.join(self._modes)}.")
        maps = []
        for spin, modes in zip((0, 2), self._modes[name], strict=False):
            harmonics = self._pixels.harmonics(self.options["lmax"], spin)
            beam = harmonics.each_mode(gaussian_beam(fwhm, harmonics.lmax, spin))
            maps.append(self._pixels.outward(harmonics.apply(modes * beam)))
        return maps[0] if len(maps) == 1 else np.array([maps[0], *maps[1]])


def simulate_sky(
    nside: int | None = None,
    *,
    shape: tuple[int, int] | None = None,
    pixel: float | None = None,
    periodic: bool = False,
    instrument: str | Instrument = "planck",
    components: Sequence[str] = tuple(EMISSIONS),
    polarised: bool = False,
    varying: bool = True,
    point_sources: int = 0,
    lmax: int | None = None,
    seed: int = 0,
) -> SimulatedSky:
    """The whole sky at `nside`, in RING order, or a patch of `shape` with `pixel` in arcminutes.

    With `varying`, the indices of dust and synchrotron differ from place to place. Half the
    `point_sources` are radio sources and half are dusty galaxies. There is no pixel window.
    """
    pixels, seen_by = _pixels(nside, shape, pixel, periodic), Instrument.named(instrument)
    if unknown := set(components) - set(EMISSIONS):
        raise ValueError(f"The component {unknown.pop()!r} is unknown: use {', '.join(EMISSIONS)}.")
    lmax = pixels.multipoles[0] if lmax is None else lmax
    if not 2 <= lmax <= pixels.multipoles[1]:
        raise ValueError(f"For these pixels lmax is from 2 to {pixels.multipoles[1]}, not {lmax}.")
    require_simulation(pixels, lmax, len(seen_by.frequencies), polarised)
    draw = _Draws(pixels, lmax, polarised, np.random.default_rng(seed))
    modes = {name: draw.component(name) for name in components}
    indices = {
        name: mean + scatter * draw.field(-2.0, lmax // 5)
        for name, (mean, scatter) in INDICES.items()
        if varying and name in modes
    }
    ghz = np.array(seen_by.frequencies, float)
    positions, is_radio, janskys = draw.sources(point_sources, ghz)
    maps = np.full((len(ghz), 1 + 2 * polarised, *pixels.shape), np.nan)
    for part, harmonics in enumerate(draw.harmonics):
        own = {name: harmonics.apply(both[part]) for name, both in modes.items() if both[part:]}
        for index, (fwhm, depth) in enumerate(zip(seen_by.fwhm, seen_by.depth, strict=True)):
            if part and seen_by.polarised and not seen_by.polarised[index]:
                continue
            sky = np.zeros(harmonics.output_shape)
            for name, image in own.items():
                sky += image * _brightness(name, ghz[index], indices.get(name))
            beam = gaussian_beam(fwhm, lmax, harmonics.spin)
            sky = harmonics.apply(draw.modes(sky, part) * harmonics.each_mode(beam))
            if point_sources and not part:
                sky += pixels.scatter(janskys[:, index] / slope(ghz[index]), beam, positions)
            sky += depth * 2 ** (part / 2) * ARCMIN / pixels.side * draw.rng.normal(size=sky.shape)
            maps[index, slice(1, 3) if part else 0] = pixels.outward(sky)
    options = {"instrument": seen_by, "lmax": lmax, "pixel_window": False}
    return SimulatedSky(
        maps if polarised else maps[:, 0],
        options | ({} if nside else {"pixel": pixel, "periodic": periodic}),
        pixels.coordinates(positions) | {"is_radio": is_radio, "flux": janskys},
        {name: pixels.outward(values) for name, values in indices.items()},
        _cmb_spectra(lmax),
        modes,
        pixels,
    )


class _Draws:
    """Random fields on the inner pixels."""

    def __init__(self, pixels: Pixels, lmax: int, polarised: bool, rng: np.random.Generator):
        self.pixels, self.rng, self.ell = pixels, rng, np.arange(lmax + 1.0)
        self.harmonics = [pixels.harmonics(lmax, spin) for spin in (0, 2)[: 1 + polarised]]
        scalar = self.harmonics[0]
        area = scalar.pixel_area * np.prod(scalar.output_shape)
        # The two SZ effects are of the same clusters.
        self._clusters = self.positions(int(np.ceil(_CLUSTERS_A_STERADIAN * area)), anywhere=True)
        self._sizes = 2e-4 * (0.002 + rng.random(len(self._clusters))) ** (-1 / 1.5)

    def modes(self, image: Array, part: int = 0) -> Array:
        """The Galaxy is so bright at the highest frequencies that the sphere needs refinements."""
        return self.harmonics[part].analyse(image, refinements=4)

    def gaussian(self, power: Array, part: int = 0) -> Array:
        roots = self.harmonics[part].each_mode(np.sqrt(power))
        return roots * self.rng.normal(size=roots.shape)

    def field(self, power_law: float, lmax: float = np.inf, part: int = 0) -> Array:
        """Of unit variance."""
        first = np.flatnonzero(self.harmonics[0].numbers[2:])[0] + 2
        is_used = (self.ell >= 2) & (self.ell <= max(lmax, first))
        power = is_used * self.ell.clip(1) ** power_law
        image = self.harmonics[part].apply(
            self.gaussian(np.array([power, power / 2]) if part else power, part)
        )
        return image / image.std()

    def component(self, name: str) -> list[Array]:
        """The modes of its temperature, and of any polarisation."""
        is_polarised = len(self.harmonics) > 1 and EMISSIONS[name].is_polarised
        if name == "cmb":
            powers = _cmb_spectra(len(self.ell) - 1)
            return [
                self.gaussian(powers[1:] if p else powers[0], p) for p in range(1 + is_polarised)
            ]
        if name in ("sz", "kinetic_sz"):
            speeds = 1 if name == "sz" else 0.1 * self.rng.normal(size=len(self._sizes))
            profile = (1 + (self.ell * 4 * ARCMIN) ** 2) ** -1.5
            return [self.modes(self.pixels.scatter(self._sizes * speeds, profile, self._clusters))]
        level, plane, scatter, fraction = _GALAXY[name]
        image = level * np.exp(scatter * self.field(-2.6))
        if isinstance(self.pixels, Healpix):
            height = np.linspace(1, -1, image.size)  # rings are even in the sine of latitude
            image *= 1 + plane / (1 + (height / max(0.06, 3 * self.pixels.side)) ** 2) ** 1.5
        if not is_polarised:
            return [self.modes(image)]
        return [self.modes(image), self.modes(fraction * image * self.field(-2.4, part=1), 1)]

    def positions(self, count: int, *, anywhere: bool = False) -> Array:
        """Only if `anywhere` do some fall beyond the edges of a patch."""
        uniform, pixels = self.rng.random((count, 2)), self.pixels
        if isinstance(pixels, Flat):
            return (
                uniform * (np.array(pixels.padded if anywhere else pixels.size) - 1) * pixels.side
            )
        return np.c_[np.arccos(2 * uniform[:, 0] - 1), 2 * np.pi * uniform[:, 1]]

    def sources(self, count: int, ghz: Array) -> tuple[Array, Array, Array]:
        """Euclidean counts, above a flux that these pixels can show."""
        is_radio = np.arange(count) % 2 == 0
        least = max(self.pixels.side / (7 * ARCMIN), 1) ** 2
        fluxes = least * (0.01 + self.rng.random((count, 1))) ** (-1 / 1.5)
        tilts = (ghz / np.where(is_radio, 30, 857)[:, None]) ** self.rng.normal(0, 0.2, (count, 1))
        dusty = _brightness("dust", np.r_[ghz, 857], None) * slope(np.r_[ghz, 857])
        shapes = np.where(is_radio[:, None], (ghz / 30) ** -0.3, 10 * dusty[:-1] / dusty[-1])
        return self.positions(count), is_radio, fluxes * tilts * shapes


def _pixels(nside: Any, shape: Any, pixel: Any, periodic: bool) -> Pixels:
    if nside is not None and shape is None and pixel is None and nside == int(nside) > 1:
        return Healpix(int(nside))
    if nside is None and np.shape(shape) == (2,) and min(shape) >= 8 and pixel is not None:
        size, side = (int(shape[0]), int(shape[1])), positive(pixel, "pixel")
        return Flat(size, side, size) if periodic else Flat.open(size, side, max(size) * side / 8)
    raise ValueError("Give an `nside` of 2 or more, or a `shape` of 8 x 8 or more and its `pixel`.")


def _brightness(name: str, ghz: Any, index: Array | None) -> Array:
    emission = EMISSIONS[name]
    indices: dict[str, Any] = dict(emission.indices)
    if name in INDICES:
        indices["index"] = INDICES[name][0] if index is None else index
    if name == "dust":
        indices["temperature"] = _DUST_KELVIN
    return emission.law(np.asarray(ghz), **indices)


def _cmb_spectra(lmax: int) -> Array:
    """No cosmology, only a likeness: a plateau, acoustic peaks and damping."""
    ell = np.arange(lmax + 1.0)
    phase, damping = 2 * np.pi * (ell - 220) / 300, np.exp(-((ell / 1350) ** 1.4))
    peaks = 3600 * ell**2 / (ell**2 + 120**2) * (1 + 0.3 * np.cos(phase))
    first = 2200 * np.exp(-(((ell - 220) / 95) ** 2))
    temperature = (900 / (1 + (ell / 100) ** 2) + 0.7 * peaks + first) * damping
    e_modes = 0.03 / (1 + (ell / 6) ** 2) + 75 * ell**2 / (ell**2 + 650**2) * damping * (
        1 - 0.55 * np.cos(phase)
    )
    b_modes = 0.2 * (ell / 900) ** 2 / (1 + (ell / 900) ** 3)
    scaled = np.array([temperature, e_modes, b_modes])
    return scaled * (ell >= 2) * 2 * np.pi / (ell * (ell + 1)).clip(1)
