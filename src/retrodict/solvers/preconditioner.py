"""An approximate inverse of M = I + B B^T when A is a convolution.

Locally M multiplies each mode by 1 + gain(x) |H(k)|², where the gain is the prior's variance over
the noise's. The inverse at one typical gain is applied by transform, between two diagonal scalings
that share out the gain's variation between the modes that the PSF passes and those that it stops.
"""

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import Array, cosine_transform, irfft, rfft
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
        gain = np.multiply(level, weight * peak, np.empty(blur.output_shape, np.float32))
        stiffness = gain.max() * blur.energy.max() / peak  # roughly the largest eigenvalue of M
        self.dtype: DTypeLike = (
            np.float32 if stiffness < 1e6 and 1e-12 < peak < 1e12 else np.float64
        )

        gain += 1
        logs, axes = np.log(gain), tuple(range(-blur.ndim, 0))
        if root_weight.ndim:
            seen = root_weight > 0
            typical = np.sum(logs * seen, axes, float, keepdims=True)
            typical /= np.maximum(seen.sum(axes, keepdims=True), 1)
            gain[~seen] = np.inf
        else:
            typical = logs.mean(axes, float, keepdims=True)
        logs -= typical.astype(np.float32)
        logs *= -_SHARE
        boost = np.minimum(np.exp(logs, out=logs), _MOST_BOOST, out=logs)
        self._scaling = np.asarray(boost * evening, self.dtype)
        self._direct = np.divide(_DIRECT, gain, out=gain)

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
            self._filter = (1 / (1 + strength * power)).astype(self.dtype)

    def whitened(self, multiply: Linear) -> tuple[Linear, float]:
        """S M S^T, where S^T S is the filter between its scalings; and ln det M less its own."""
        if not (self._is_mirrored and self._scaling.all()) or self._blur.has_exposures:
            return multiply, 0.0
        root, ndim = np.sqrt(self._filter), self._blur.ndim

        def product(modes: Array) -> Array:
            x = self._scaling * cosine_transform(root * modes, ndim, forward=False)
            return root * cosine_transform(self._scaling * multiply(x), ndim)

        return product, -2 * float(np.sum(np.log(self._scaling * root), dtype=float))

    def __call__(self, residual: Array) -> Array:
        blur, x = self._blur, residual * self._scaling
        if self._holes:
            self._holes.fill(x)
        modes = (
            cosine_transform(x, blur.ndim) if self._is_mirrored else rfft(blur.embed(x), blur.ndim)
        )
        if blur.has_exposures:
            modes -= self._filter * np.sum(self._filter.conj() * modes, axis=0)
        else:
            modes *= self._filter
        if self._is_mirrored:
            x = cosine_transform(modes, blur.ndim, forward=False)
        else:
            x = np.ascontiguousarray(irfft(modes, blur.grid)[blur.inside])
        if self._holes:
            self._holes.drain(x)
        x *= self._scaling
        x += self._direct * residual
        return x


def _discord(blur: Convolution) -> float:
    """The most power by which any exposure is out of phase with the first."""
    if not blur.has_exposures:
        return 0.0
    cross = blur.transfer[1:] * blur.transfer[0].conj()
    return float(np.max(abs(cross) - cross.real, initial=0))


def _evened(root_weight: Array, ndim: int) -> tuple[Array, Array | float]:
    """A smooth weight, and the scaling that turns the true weight into it.

    Weights that jump from pixel to pixel would scatter the passed modes into the stopped ones.
    """
    if not root_weight.ndim:
        return root_weight**2, 1.0
    from scipy.ndimage import uniform_filter

    seen = uniform_filter(1.0 * (root_weight > 0), 5, axes=range(-ndim, 0))
    smooth = uniform_filter(root_weight**2, 5, axes=range(-ndim, 0)).clip(0) / seen.clip(0.01)
    evening = np.divide(np.sqrt(smooth), root_weight, np.zeros_like(smooth), where=root_weight > 0)
    return smooth, np.where(root_weight > 0, evening.clip(1 / 3, 3), 0)
