"""What is loaded from a file that holds only an estimate, its errors and their record."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Shape
from ..io.metadata import Metadata
from ..io.output import check_outputs
from ..report.notebook import Card, fit_rows
from ..report.view import one_plane
from .export import Exportable
from .result import Result, freeze, frozen, plain


@dataclass(frozen=True, eq=False, repr=False)
class SavedEstimate(Result, Exportable):
    """A result in tiles, or any that was saved as Zarr. It has no data and no samples.

    Each entry of `to_dict()`, such as `method`, `converged` or `seed`, is an attribute too.
    """

    estimate: Any
    channel_axes: Shape
    metadata: Metadata
    _error: Any
    _record: Mapping[str, Any]
    _summary: str

    def __post_init__(self) -> None:
        freeze(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._record:
            raise AttributeError(f"A file of only an estimate and its errors has no {name!r}.")
        return frozen(self._record[name])

    def std(self) -> Any:
        """Each element's error."""
        return self._error.copy()

    def to_dict(self) -> dict[str, Any]:
        return plain(self._record)

    def summary(self) -> str:
        return self._summary

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write .zarr, .ome.zarr, .fits, .tif or .npy."""
        from .storage import check_format, files_for, save_images

        path, estimate = Path(path), self.estimate
        check_outputs(files_for(path), overwrite=overwrite)
        check_format(path, estimate.shape, estimate.dtype, self.metadata, self.channel_axes)
        save_images(path, estimate, self._error, self)

    def __repr__(self) -> str:
        return f"<SavedEstimate: {self.method}, shape {self.estimate.shape}>"

    def _card(self) -> Card:
        is_read = isinstance(self.estimate, np.ndarray)
        pictures = {"Estimate": one_plane(self.estimate, self.channel_axes)} if is_read else {}
        rows = fit_rows(self._record)
        return Card(self._summary.partition("\n")[0], rows, self.notes, pictures=pictures)
