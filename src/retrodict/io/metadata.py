"""What a file says about its pixels, carried unchanged to the result."""

from dataclasses import dataclass

from ..arrays import Array


@dataclass(frozen=True)
class Metadata:
    #: FITS cards, world coordinates and BUNIT among them, as one string.
    header: str = ""
    #: A letter for each axis, as TIFF names them: T, Z, C, Y, X, and S for colour.
    axes: str = ""
    #: The voxel's size along each axis, or None where it is unknown.
    spacing: tuple[float | None, ...] = ()
    spacing_unit: str = ""

    @property
    def channel_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, letter in enumerate(self.axes) if letter in "TCS")


@dataclass(frozen=True)
class Image:
    values: Array
    metadata: Metadata = Metadata()
