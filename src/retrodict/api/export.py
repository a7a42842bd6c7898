"""Handing an estimate to astropy and to xarray."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, Shape, to_host
from ..arrays.units import Unit, unit_name
from ..extras import need_extra
from ..io.metadata import Metadata
from .intake.labels import coordinates_in, unit_in

if TYPE_CHECKING:
    from astropy.nddata import CCDData

#: For each: its dimensions, its values and the name of their unit.
Coordinates = dict[str, tuple[tuple[str, ...], Array, str]]


class Exportable:
    """For a result that has an `estimate`, its `std()` and `metadata`."""

    @property
    def estimate_unit(self) -> Unit:
        """The astropy unit of the estimate, its errors, samples and sums; None if there is none."""
        return unit_in(self._own.metadata)

    def to_nddata(self) -> CCDData:
        """The estimate with its errors, unit, world coordinates and header."""
        from astropy.nddata import CCDData, StdDevUncertainty

        from ..io.coordinates import wcs_of
        from ..io.fits import image_header

        own = self._own
        # The errors come first, because tiles that are fitted for them give the estimate too.
        error, estimate = np.array(to_host(own.std())), np.array(to_host(own.estimate))
        return CCDData(
            estimate,
            uncertainty=StdDevUncertainty(error, copy=False),
            unit=self.estimate_unit or "",
            wcs=wcs_of(own.metadata, estimate.ndim),
            meta=image_header(own.metadata),
        )

    def to_xarray(self) -> Any:
        """A Dataset of `estimate` and `error`, with their dimensions, coordinates and unit."""
        need_extra("xarray", "A Dataset")
        import xarray

        own = self._own
        error, estimate = to_host(own.std()), to_host(own.estimate)
        dims, coordinates = self._labels(estimate.shape)
        attributes = _units(unit_name(self.estimate_unit))
        return xarray.Dataset(
            {"estimate": (dims, estimate.copy(), attributes), "error": (dims, error, attributes)},
            {name: (on, values, _units(unit)) for name, (on, values, unit) in coordinates.items()},
        )

    def _labels(self, shape: Shape) -> tuple[tuple[str, ...], Coordinates]:
        """The estimate's dimensions and coordinates."""
        metadata: Metadata = self._own.metadata
        if len(metadata.dims) == len(shape):
            sizes = dict(zip(metadata.dims, shape, strict=True))
            each = {name: _finer(*one, sizes) for name, one in coordinates_in(metadata).items()}
            return metadata.dims, {name: one for name, one in each.items() if one}
        dims = tuple(metadata.axes.lower())
        if len({*dims}) != len(shape):
            dims = tuple(f"dim_{axis}" for axis in range(len(shape)))
        origins = metadata.origin or (0,) * len(shape)
        lines = zip(dims, shape, metadata.spacing, origins, strict=False)
        return dims, {
            dim: ((dim,), (origin or 0) + size * np.arange(n), metadata.spacing_unit)
            for dim, n, size, origin in lines
            if size
        }

    @property
    def _own(self) -> Any:
        return self


def to_datatree(draws: dict[str, dict[str, Array]], data: Array, **labels: Any) -> Any:
    """`draws` are ArviZ's groups, with arrays of [chain, draw, ...]."""
    import arviz

    return arviz.from_dict(draws | {"observed_data": {"data": data}}, **labels)


def _units(name: str) -> dict[str, str]:
    return {"units": name} if name else {}


def _finer(dims: tuple[str, ...], values: Array, unit: str, sizes: dict[str, int]) -> Any:
    """A coordinate on an oversampled estimate's pixels; None if it cannot be interpolated."""
    for axis, dim in enumerate(dims):
        if (count := values.shape[axis]) == sizes[dim]:
            continue
        if values.dtype.kind not in "iuf" or count < 2:
            return None
        from scipy.interpolate import make_interp_spline

        centres = (np.arange(sizes[dim]) + 0.5) * count / sizes[dim] - 0.5
        values = make_interp_spline(np.arange(count), values, 1, axis=axis)(centres)
    return dims, values, unit
