"""A fluorescence microscope's PSF, by scalar diffraction.

At radius r and defocus z, with k = 2 pi / wavelength, the amplitude is

    U = integral over 0 < s < NA of J0(k s r) exp(i k path(s)) s ds,
    path = depth sqrt(sample_index² - s²) - z sqrt(index² - s²).

That is Gibson and Lanni's model for a coverslip as designed. With no depth it is Born and Wolf's
without their small-angle approximation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ... import memory
from ...arrays import Array, as_real
from ...arrays.units import settle_units
from ...io.metadata import Metadata
from .profiles import PsfModel, per_axis

# Nanometres. Beyond these, the wavelength was given in some other unit.
_LIGHT = 100, 5000
# In radii of the Airy disc. Fainter light from further off is taken for background.
_WIDEFIELD_REACH = 24
_CONFOCAL_REACH = 7
_LARGEST_VOXEL = 30  # micrometres

Wavelength = float | Sequence[float] | None


@dataclass(frozen=True)
class WidefieldPSF(PsfModel):
    """A widefield microscope. What is left as None is read from the data's OME metadata.

    `wavelength` is that of the emission, in nanometres: one number, or one a channel. `index` is
    the immersion's. If the sample's `sample_index` differs, give the `depth` under the coverslip
    too, in micrometres; later planes are taken to lie deeper.
    """

    na: float | None = None
    wavelength: Wavelength = None
    index: float | None = None
    sample_index: float | None = None
    depth: float = 0.0

    def __post_init__(self) -> None:
        settle_units(self, wavelength="nm", depth="um")

    def for_channel(self, metadata: Metadata, channel: int, count: int) -> Self:
        """With the file's values in the gaps, and that channel's own wavelength."""
        return replace(
            self,
            na=metadata.na if self.na is None else self.na,
            index=metadata.index if self.index is None else self.index,
            wavelength=_own(self.wavelength, metadata.emission, channel, count, "wavelength"),
        )

    def draw(self, shape: Sequence[int], voxel: Sequence[float] | None = None) -> Array:
        """`voxel` is in micrometres. Each pixel holds the light that falls within it."""
        if len(shape) not in (2, 3):
            raise ValueError("A microscope's PSF needs data with two or three axes of space.")
        if voxel is None:
            raise ValueError("A microscope's PSF needs the voxel size, in micrometres: give voxel.")
        *step, down, across = sizes = per_axis(voxel, len(shape), "voxel")
        if not 0 < min(sizes) <= max(down, across) < _LARGEST_VOXEL:
            raise ValueError(f"The voxel size must be in micrometres, not {sizes.tolist()}.")
        lens = self._lens(needs_index=bool(step))
        reach, height = self._extent(lens)
        planes = min(int(np.ceil(height / step[0])), shape[0] - 1) if step else 0
        z = lens.best_focus() + np.arange(-planes, planes + 1) * (step[0] if step else 0)

        # Points within each pixel, closer than the finest fringe of either wavelength.
        lines, counts = [], []
        for size, n in zip((down, across), shape[-2:], strict=True):
            half = min(int(np.ceil(reach / size)), n - 1)
            counts.append(int(np.ceil(size * 16 * lens.na / lens.wavelength)) | 1)
            points = (2 * half + 1) * counts[-1]
            lines.append((np.arange(points) - points // 2) * size / counts[-1])
        size = len(lines[0]) * len(lines[1]) * max(len(z) // (counts[0] * counts[1]), 1)
        memory.require(28 * size, f"a PSF on {size} points", "check the voxel size")
        radius = np.hypot(*np.ix_(*lines))
        psf = np.array([
            plane.reshape(-1, counts[0], plane.shape[1] // counts[1], counts[1]).sum(axis=(1, 3))
            for plane in self._planes(lens, z, radius)
        ])  # fmt: skip
        return (psf if step else psf[0]) / psf.sum()

    def _extent(self, lens: _Lens) -> tuple[float, float]:
        """How far to draw it, across and along the axis."""
        reach = _WIDEFIELD_REACH * lens.airy_radius
        # By this height, most of the cone of light has left that radius.
        return reach, 3 * reach / np.tan(np.arcsin(lens.na / lens.index))

    def _planes(self, lens: _Lens, z: Array, radius: Array) -> Iterator[Array]:
        return lens.planes(z, radius)

    def _lens(self, *, needs_index: bool) -> _Lens:
        missing = [name for name in ("na", "wavelength") if getattr(self, name) is None]
        missing += ["index"] * (self.index is None and (needs_index or self.depth != 0))
        if missing or self.na is None:
            raise ValueError(f"A microscope's PSF needs more: give {' and '.join(missing)}.")
        # In the focal plane the immersion makes no difference.
        index = max(1.0, 1.05 * self.na) if self.index is None else self.index
        if not (0 < self.na < index < 3 and index >= 1):
            raise ValueError(
                f"The NA must be positive and under the immersion's index, which is 1 to 3; "
                f"not {self.na} and {index}."
            )
        sample = index if self.sample_index is None else self.sample_index
        if not (1 <= sample < 3 and 0 <= self.depth < 1e4):
            raise ValueError(
                "The sample's index must be 1 to 3, and the depth zero or more micrometres; "
                f"not {sample} and {self.depth}."
            )
        return _Lens(self.na, _micrometres(self.wavelength), index, sample, self.depth)


@dataclass(frozen=True)
class ConfocalPSF(WidefieldPSF):
    """A confocal microscope: the excitation's PSF times the emission's, summed over the pinhole.

    `excitation` is in nanometres, and by default is the emission's wavelength if no file gives it.
    `pinhole` is a diameter, in Airy units of the emission.
    """

    excitation: Wavelength = None
    pinhole: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        settle_units(self, excitation="nm", pinhole="")

    def for_channel(self, metadata: Metadata, channel: int, count: int) -> Self:
        own = _own(self.excitation, metadata.excitation, channel, count, "excitation")
        return replace(super().for_channel(metadata, channel, count), excitation=own)

    def _extent(self, lens: _Lens) -> tuple[float, float]:
        if not 0 <= self.pinhole <= 20:
            raise ValueError(f"The pinhole must be 0 to 20 Airy units, not {self.pinhole}.")
        return (
            (_CONFOCAL_REACH + self.pinhole) * lens.airy_radius,
            (4 + self.pinhole) * lens.axial_radius + lens.aberration,
        )

    def _planes(self, lens: _Lens, z: Array, radius: Array) -> Iterator[Array]:
        exciting = lens
        if self.excitation is not None:
            exciting = replace(lens, wavelength=_micrometres(self.excitation))
        seen = lens.planes(z, radius, pinhole=self.pinhole * lens.airy_radius)
        return map(np.multiply, exciting.planes(z, radius), seen, strict=False)


@dataclass(frozen=True)
class _Lens:
    """Lengths are in micrometres."""

    na: float
    wavelength: float
    index: float
    sample_index: float
    depth: float

    @property
    def airy_radius(self) -> float:
        return 0.61 * self.wavelength / self.na

    @property
    def axial_radius(self) -> float:
        """From the focus to the first minimum along the axis, nearly."""
        return self.wavelength / (self.index - np.sqrt(self.index**2 - self.na**2))

    @property
    def aberration(self) -> float:
        """About how far along the axis the sample's index spreads the focus."""
        return 3 * self.depth * abs(self.index / self.sample_index - 1)

    def best_focus(self) -> float:
        if not self.aberration:
            return self.depth
        spread = self.aberration + self.axial_radius
        z = self.depth + np.linspace(-spread, spread, 1 + 2 * int(40 * spread / self.axial_radius))
        return float(z[self._intensity(z, np.zeros(1)).argmax()])

    def planes(self, z: Array, radius: Array, pinhole: float = 0.0) -> Iterator[Array]:
        """At each z, the intensity on a map of radii, or its sum over a disc round each."""
        step = self.airy_radius / 24
        radii = np.arange(0, radius.max() + pinhole + self.airy_radius, step)
        profiles = self._intensity(z, radii)
        if pinhole > step / 4:
            # Each ring of the profile counts by its area within the pinhole.
            within = _overlap(radii[:, None] + step / 2, pinhole, radii)
            profiles = profiles @ np.diff(within, axis=0, prepend=0)
        return (np.interp(radius, radii, profile) for profile in profiles)

    def _intensity(self, z: Array, radii: Array) -> Array:
        from scipy.special import j0, roots_legendre

        k = 2 * np.pi / self.wavelength
        turning = k * self.na * (radii.max() + abs(z - self.depth).max() + self.aberration)
        # In the ray's angle the phase turns at a bounded rate, even at the rim of the pupil.
        nodes, weights = roots_legendre(40 + int(turning))
        angle = np.arcsin(self.na / self.index) * (nodes + 1) / 2
        s = self.index * np.sin(angle)
        # Rays beyond the sample's critical angle have an imaginary path, and die away with depth.
        path = self.depth * np.sqrt(self.sample_index**2 - s**2 + 0j)
        path = path - np.outer(z, self.index * np.cos(angle))
        pupil = np.exp(1j * k * path) * weights * s * np.cos(angle)
        return abs(pupil @ j0(k * np.outer(s, radii))) ** 2


def _overlap(first: Array, second: float, distance: Array) -> Array:
    """The area common to two discs of these radii: a segment of each."""
    distance, area = np.maximum(distance, 1e-9 * second), np.zeros(())
    for own, other in ((first, second), (second, first)):
        angle = np.arccos(np.clip((distance**2 + own**2 - other**2) / (2 * distance * own), -1, 1))
        area = area + own**2 * (angle - np.sin(2 * angle) / 2)
    return area


def _own(
    given: Wavelength, filed: Sequence[float | None], channel: int, count: int, name: str
) -> float | None:
    values = list(filed) if given is None else as_real(given, name).ravel().tolist()
    if len(values) not in (0, 1, count):
        raise ValueError(f"There are {count} channels but {len(values)} values of {name}.")
    return values[channel % len(values)] if values else None


def _micrometres(wavelength: Any) -> float:
    nanometres = as_real(wavelength, "wavelength").ravel()
    if nanometres.size != 1 or not _LIGHT[0] < nanometres[0] < _LIGHT[1]:
        raise ValueError(f"A wavelength must be one number of nanometres, not {wavelength}.")
    return float(nanometres[0]) / 1000
