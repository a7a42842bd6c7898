"""Refusing work on the sky that would not fit in memory. `benchmarks/peaks.py` checks the sums."""

from collections.abc import Sequence
from math import prod

from ... import memory
from ...io.healpix import SkyMap
from .pixels import Healpix, Pixels

_REMEDY = "lower `lmax` or the resolution"
#: By default, the saved samples of a component hold at most this many values.
SAMPLED_VALUES = 2**21


def require_separation(maps: Sequence[SkyMap], pixels: Pixels, lmax: int, method: str) -> None:
    size, modes = _sizes(pixels, lmax)
    polarised = 2 * sum(one.values.ndim > len(pixels.shape) for one in maps)
    # Temperature and polarisation take their turns at the local weights.
    local = 36 * max(len(maps), polarised) if method == "auto" else 0
    precision = max(one.values.itemsize for one in maps) / 8
    needed = precision * (55 * size + 12 * modes * (len(maps) + polarised)) + local * modes
    memory.require(needed, f"separating {len(maps)} maps of {size} pixels", _REMEDY)


def require_saving(values: Sequence[int], components: int, samples: int | None) -> None:
    """`values` has the number in each channel's map."""
    sampled = SAMPLED_VALUES if samples is None else samples * max(values)
    stored = 4 * sum(values) + components * (16 * max(values) + 4 * sampled)
    memory.require(2 * stored, "saving the separated sky", "lower the resolution or the samples")


def require_simulation(pixels: Pixels, lmax: int, channels: int, polarised: bool) -> None:
    size, modes = _sizes(pixels, lmax)
    needed = 8 * size * channels * (1 + 2 * polarised) + (65 * size + 200 * modes) * (1 + polarised)
    memory.require(needed, f"simulating {channels} maps of {size} pixels", _REMEDY)


def require_filter(size: int, lmax: int = 0, draws: int = 0) -> None:
    """With its error map. The patches under a mask are counted when their sizes are known."""
    needed = 250 * size + (200 + 8 * draws) * lmax**2
    memory.require(needed, f"filtering a map of {size} pixels", _REMEDY)


def _sizes(pixels: Pixels, lmax: int) -> tuple[int, int]:
    """The numbers of pixels and of modes. A patch's modes cost twice as much, so count twice."""
    size = prod(pixels.shape)
    return size, (lmax + 1) ** 2 if isinstance(pixels, Healpix) else 2 * size
