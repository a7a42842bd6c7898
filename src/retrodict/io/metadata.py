"""What a file says about its pixels, carried to the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..arrays import Array

MICROMETRES = {"m": 1e6, "cm": 1e4, "mm": 1e3, "um": 1.0, "nm": 1e-3, "Å": 1e-4}
# Micrometres. Anything larger is a screen's or a printer's resolution.
_LARGEST_VOXEL = 60


@dataclass(frozen=True)
class Metadata:
    #: FITS cards, world coordinates and BUNIT among them, as one string.
    header: str = ""
    #: A letter for each axis, as TIFF names them: T, Z, C, Y, X, and S for colour.
    axes: str = ""
    #: The voxel's size along each axis, or None where it is unknown.
    spacing: tuple[float | None, ...] = ()
    spacing_unit: str = ""
    #: Seconds from one time point to the next.
    interval: float | None = None
    #: The objective's numerical aperture, and its immersion's refractive index.
    na: float | None = None
    index: float | None = None
    #: Each channel's wavelength, in nanometres.
    emission: tuple[float | None, ...] = ()
    excitation: tuple[float | None, ...] = ()
    #: Where the first voxel's centre lies, in `spacing_unit`.
    origin: tuple[float | None, ...] = ()
    #: The values' unit, where it does not come from the header.
    unit: str = ""
    #: A DataArray's name for each axis, and its coordinates as JSON.
    dims: tuple[str, ...] = ()
    coordinates: str = ""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """From its fields as JSON gives them back."""
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
        return cls(**fields)

    def transposed(self, order: Sequence[int], axes: str) -> Self:
        """With its axes, which have these letters, in a new order."""
        return replace(
            self,
            header=self.header if list(order) == sorted(order) else "",
            axes="".join(axes[axis] for axis in order),
            spacing=tuple(self.spacing[axis] for axis in order if self.spacing),
            origin=tuple(self.origin[axis] for axis in order if self.origin),
            dims=tuple(self.dims[axis] for axis in order if self.dims),
        )

    @property
    def channel_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, letter in enumerate(self.axes) if letter in "TCS")

    @property
    def colour_axis(self) -> int | None:
        return next((self.axes.index(letter) for letter in "CS" if letter in self.axes), None)

    @property
    def micrometres(self) -> tuple[float | None, ...]:
        """`spacing` as a microscope's voxel; empty if it is only some program's default."""
        unit, known = MICROMETRES.get(self.spacing_unit), {size for size in self.spacing if size}
        if not unit or known <= {1} or min(known) * unit > _LARGEST_VOXEL:
            return ()
        return tuple(size and size * unit for size in self.spacing)


@dataclass(frozen=True)
class Image:
    """An array with what its file says about it. `retrodict.deconvolve` takes it as an array."""

    values: Array
    metadata: Metadata = Metadata()
    #: The errors, where the file holds them.
    sigma: Array | None = None


def values_of(thing: Any) -> Any:
    """An image's array; anything else as it is."""
    return thing.values if isinstance(thing, Image) else thing
