"""The memory that a deconvolution takes, with its error map."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from ..arrays import Shape
from ..inference.uncertainty import draws_for
from ..operators.convolution import thrifty_margin


class _Cost(NamedTuple):
    """Bytes for each pixel of the grid, which is the signal's with its margins."""

    fixed: int
    each_field: int
    #: The fewest and the most hidden fields that the method chooses.
    fields: tuple[int, int] = (1, 1)


# `python benchmarks/tiles.py footprint` checks these.
_COSTS = {
    "wiener": _Cost(150, 205),
    "fastmem": _Cost(150, 205),
    "mem": _Cost(160, 205),
    "edge": _Cost(330, 240),
    "pixon": _Cost(680, 240),
    "wavelet": _Cost(150, 205, (1, 6)),
    "multiscale": _Cost(150, 205, (1, 6)),
    "auto": _Cost(370, 205, (1, 6)),
}
_EACH_EXPOSURE = 150
# Signals with more are so small that their draws take a few megabytes.
_MOST_DRAWS = 32
#: While the choices are made, apart from the patches that priors are tried on.
TO_LEARN = 130
# What the host holds of a fit on a GPU.
_BESIDE_A_GPU = 100


class Footprint(NamedTuple):
    each_pixel: int
    #: On each side of the signal, in its own pixels.
    margin: Sequence[int]
    #: The signal's pixels in each of the data's, along each axis.
    factors: Shape
    #: The fields of each draw behind the error map. A small signal has more draws.
    drawn: int

    def __call__(self, shape: Shape) -> int:
        """The bytes to fit data of this shape."""
        sides = zip(shape, self.factors, self.margin, strict=True)
        size = prod(n * f + 2 * min(m, n * f) for n, f, m in sides)
        return size * (self.each_pixel + 8 * self.drawn * min(draws_for(size), _MOST_DRAWS))


def field_range(method: str) -> tuple[int, int]:
    return _COSTS[method].fields


def footprint(
    method: str, fields: int, exposures: int, psf_shape: Shape, factors: Shape, *, on_gpu: bool
) -> Footprint:
    cost = _COSTS[method]
    each = cost.fixed + cost.each_field * fields + _EACH_EXPOSURE * (exposures - 1)
    each, drawn = (_BESIDE_A_GPU * exposures, 0) if on_gpu else (each, fields)
    return Footprint(each, thrifty_margin(psf_shape), factors, drawn)
