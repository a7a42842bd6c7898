"""What a file says about its pixels, carried to the result."""

from dataclasses import dataclass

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
