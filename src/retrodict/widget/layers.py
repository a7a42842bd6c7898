"""From a napari layer to a deconvolution, and from its result to new layers."""

from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np

from .. import api, memory
from ..arrays import Array
from ..io.metadata import Image, Metadata
from ..methods.options import Progress

_PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units", "axis_labels")


@dataclass(frozen=True)
class Snapshot:
    """What a worker needs of a layer, since only the main thread may touch the layer itself."""

    name: str
    values: Any
    #: In micrometres along each axis but colour.
    voxel: tuple[float | None, ...]
    is_rgb: bool
    #: The options that put another layer where this one is.
    placement: dict[str, Any]
    look: dict[str, Any]

    @classmethod
    def of(cls, layer: Any) -> Self:
        look = {"blending": layer.blending, "gamma": layer.gamma}
        look |= {"contrast_limits": layer.contrast_limits} if layer.rgb else {}
        look |= {} if layer.rgb else {"colormap": layer.colormap}
        return cls(
            layer.name,
            layer.data[0] if layer.multiscale else layer.data,
            tuple(map(_micrometres, layer.scale, layer.units, strict=True)),
            layer.rgb,
            {name: getattr(layer, name) for name in _PLACEMENT} | {"rgb": layer.rgb},
            look,
        )

    def image(self) -> Image:
        """A lazy layer is read here, or the viewer would freeze while it fitted tiles to draw."""
        values = self.values
        memory.require(prod(values.shape) * values.dtype.itemsize, f"reading the layer {self.name}")
        spacing = self.voxel + (None,) * self.is_rgb
        return Image(np.array(values), Metadata(spacing=spacing, spacing_unit="um"))

    def channel_axes(self, space: int) -> list[int]:
        """All but the last `space` axes of the viewer's, and colour."""
        ndim = len(self.voxel)
        return [*range(ndim - space), *[ndim] * self.is_rgb]


@dataclass(frozen=True)
class Finished:
    #: Each layer's values, and the options of `add_image`.
    layers: list[tuple[Array, dict[str, Any]]]
    summary: str
    converged: bool


def deconvolved(
    layer: Snapshot, psf: Any, space: int, method: str, with_error: bool, progress: Progress
) -> Finished:
    """`psf` is a layer's snapshot, or anything that `deconvolve` takes."""
    progress("Reading")
    image = layer.image()
    if isinstance(psf, api.WidefieldPSF) and not image.metadata.micrometres:
        raise ValueError("A microscope's PSF needs the voxel size: set the layer's scale to it.")
    post = api.deconvolve(
        image,
        psf.image() if isinstance(psf, Snapshot) else psf,
        method=method,
        channel_axis=layer.channel_axes(space),
        progress=progress,
    )
    errors = []
    if with_error:
        progress("Finding the errors")
        error = post.std()
        look = (
            {"contrast_limits": (0, np.nanmax(error))} if layer.is_rgb else {"colormap": "viridis"}
        )
        errors = [(error, {"name": f"{layer.name} error", "visible": False, **look})]
    estimate = np.array(post.estimate)  # napari's plugins may write to a layer
    progress("Weighing the evidence")
    named = {"name": f"{layer.name} deconvolved", "metadata": {"retrodict": post.to_dict()}}
    each = [*errors, (estimate, named | layer.look)]
    placed = [(values, options | layer.placement) for values, options in each]
    return Finished(placed, post.summary(), post.converged)


def _micrometres(scale: float, unit: Any) -> float | None:
    """Readers that state no unit give a microscope's scale in micrometres."""
    if str(unit) == "pixel":
        return abs(float(scale))
    return float((abs(scale) * unit).m_as("um")) if unit.is_compatible_with("um") else None
