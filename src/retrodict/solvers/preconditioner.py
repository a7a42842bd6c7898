"""An approximate inverse of M = I + B B^T when A is a convolution.

Locally M multiplies each mode by 1 + gain(x) |H(k)|², where the gain is the prior's variance over
the noise's. The inverse at one typical gain is applied by transform, between two diagonal scalings
that share out the gain's variation between the modes that the PSF passes and those that it stops.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import (
    Array,
    Part,
    cosine_sweep,
    cosine_transform,
    fused,
    irfft,
    mapped,
    namespace,
    rfft,
    scaled,
    scipy_for,
)
from ..operators import Blurring, Convolution
from .holes import HoleFiller
from .krylov import Linear

# 0 would suit the stopped modes and 1/2 the passed ones.
_SHARE = 0.3
# In the dark M is near I, which no scaling of the filter resembles. There the filter is held back,
# and this much of the inverse of M's largest local eigenvalue is added.
_MOST_BOOST = 1.5
_DIRECT = 3


class BlurPreconditioner:
    def __init__(
        self, forward: Blurring, root_weight: Array, variance: Array, holes: HoleFiller | None
    ) -> None:
        weight, evening = _evened(root_weight, forward.blur.ndim)
        blur, level = forward.local_blur(variance, float(weight.mean()))
        self._blur, self._holes = blur, holes
        peak = float(blur.cosine_power.max())
        gain, logs = (namespace(level).empty(blur.output_shape, np.float32) for _ in range(2))
        _gains(gain, logs, level, weight * peak)
        del level
        # Roughly the largest eigenvalue of M.
        stiffness = (float(gain.max()) - 1) * float(blur.energy.max()) / peak
        self.dtype: DTypeLike = (
            np.float32 if stiffness < 1e6 and 1e-12 < peak < 1e12 else np.float64
        )

        seen = root_weight > 0 if root_weight.ndim else None
        typical = _frame_means(logs, seen, blur.ndim)
        _scalings(logs, gain, typical.astype(np.float32), evening, seen)
        self._scaling, self._direct = logs, gain

        strength = np.expm1(typical) / peak
        # Zeros beyond an open edge are a step that M magnifies; a mirror image is not. But cosines
        # have no phases, which tell exposures apart if their PSFs are shifted or skewed.
        self._is_mirrored = blur.boundary == "open" and strength.max() * _discord(blur) < 3
        power = blur.cosine_power if self._is_mirrored else abs(blur.transfer) ** 2
        if blur.has_exposures:
            # Each mode's block is I + v v^H, which Sherman and Morrison invert.
            vector = np.sqrt(strength) * (np.sqrt(power) if self._is_mirrored else blur.transfer)
            vector /= np.sqrt(1 + np.sum(strength * power, axis=0))
            kind = self.dtype if self._is_mirrored else np.result_type(self.dtype, np.complex64)
            self._filter = vector.astype(kind)
        else:
            self._filter = power.astype(self.dtype, copy=False)
        self._strength = strength.astype(self.dtype)

    def whitened(self, multiply: Linear) -> tuple[Linear, float]:
        """S M S^T, where S^T S is the filter between its scalings; and ln det M less its own."""
        if not (self._is_mirrored and self._scaling.all()) or self._blur.has_exposures:
            return multiply, 0.0
        root, ndim = (1 + self._strength * self._filter) ** -0.5, self._blur.ndim

        def product(modes: Array) -> Array:
            x = self._scaling * cosine_transform(root * modes, ndim, forward=False)
            return root * cosine_transform(self._scaling * multiply(x), ndim)

        return product, -2 * float(np.sum(np.log(self._scaling * root), dtype=float))

    def __call__(self, residual: Array) -> tuple[Array, float]:
        """The product, and its inner product with the residual."""
        blur, steps = self._blur, _Steps(self._blur, self._filter, self._strength, residual)
        ends = self._scaling, self._direct
        if self._is_mirrored and not self._holes:
            return cosine_sweep(residual, blur.ndim, replace(steps, ends=ends))
        x = scaled(residual, self._scaling)
        if self._holes:
            self._holes.fill(x)
        if self._is_mirrored:
            x = cosine_sweep(x, blur.ndim, replace(steps, x=x))[0]
        else:
            steps.in_modes(lambda whole: whole, modes := rfft(blur.embed(x), blur.ndim))
            x = irfft(modes, blur.grid)[blur.inside]
        if self._holes:
            self._holes.drain(x := x.copy())
        return x, _finish(x, *ends, residual)[0]


@dataclass
class _Steps:
    blur: Convolution
    #: The blur's power; or with exposures, each mode's vector.
    filter: Array
    strength: Array
    x: Array
    #: The scaling and the direct term, if they are applied here.
    ends: tuple[Array, Array] | None = None
    has_frames: bool = False

    def __post_init__(self) -> None:
        self.has_frames = len(self.blur.input_shape) > self.blur.ndim

    def enter(self, part: Part, out: Array) -> None:
        scaled(part(self.x), self.ends and part(self.ends[0]), out=out)

    def in_modes(self, part: Part, modes: Array) -> None:
        own = part(self.filter)
        if self.blur.has_exposures:
            modes -= own * np.sum(own.conj() * modes, axis=0)
        else:
            _damp(modes, own, part(self.strength))

    def leave(self, part: Part, result: Array, out: Array) -> float:
        return _finish(out, *map(part, (*self.ends, self.x)))[0] if self.ends else 0.0


@fused
def _gains(xp: Any, gain: Array, logs: Array, level: Array, weight: Array) -> None:
    gain[...] = 1 + level * weight
    logs[...] = xp.log(gain)


@fused
def _scalings(xp: Any, logs: Array, gain: Array, typical: Array, evening: Any, seen: Any) -> None:
    """The scaling is written over `logs`, and the direct term over `gain`."""
    logs[...] = xp.minimum(xp.exp((typical - logs) * _SHARE), _MOST_BOOST) * evening
    gain[...] = _DIRECT / gain if seen is None else xp.where(seen, _DIRECT / gain, 0)


@fused
def _damp(xp: Any, modes: Array, power: Array, strength: Array) -> None:
    modes /= 1 + strength * power


@fused
def _finish(xp: Any, x: Array, scaling: Array, direct: Array, residual: Array) -> Any:
    x *= scaling
    x += direct * residual
    return ((x, residual),)


def _frame_means(values: Array, seen: Array | None, ndim: int) -> Array:
    def total(x: Array) -> Array:
        # The rows first: a GPU would give each frame's whole sum to a single block of threads.
        return x.sum(-1, keepdims=True).sum(tuple(range(-ndim, 0)), float, keepdims=True)

    if seen is None:
        return total(values) / np.prod(values.shape[-ndim:])
    return total(values * seen) / np.maximum(total(seen), 1)


def _discord(blur: Convolution) -> float:
    """The most power by which any exposure is out of phase with the first."""
    if not blur.has_exposures:
        return 0.0
    cross = blur.transfer[1:] * blur.transfer[0].conj()
    return float(np.max(abs(cross) - cross.real)) if cross.size else 0.0


def _evened(root_weight: Array, ndim: int) -> tuple[Array, Array | float]:
    """A smooth weight, and the scaling that turns the true weight into it.

    Weights that jump from pixel to pixel would scatter the passed modes into the stopped ones.
    """
    if not root_weight.ndim:
        return root_weight**2, 1.0
    box = partial(scipy_for(root_weight, "ndimage").uniform_filter, size=5, axes=range(-ndim, 0))
    smooth = box(root_weight**2).clip(0)
    if not root_weight.all():
        smooth /= box(1.0 * (root_weight > 0)).clip(0.01)
    return smooth, _evening(root_weight, smooth, dtype=np.float32)


@mapped
def _evening(xp: Any, root_weight: Array, smooth: Array) -> Array:
    seen = root_weight > 0
    return xp.where(seen, xp.clip(xp.sqrt(smooth) / xp.where(seen, root_weight, 1), 1 / 3, 3), 0)
