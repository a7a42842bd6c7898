"""Convolution in one to three dimensions, by FFT."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from math import prod
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import (
    Array,
    Shape,
    as_floats,
    as_real,
    beside,
    fast_length,
    fused,
    half_spectrum_frequencies,
    irfft,
    mapped,
    mode_mean,
    multiply_by,
    namespace,
    rfft,
    scaled,
    to_device,
    to_host,
    unitary_fft,
)
from .base import Operator

Boundary = Literal["open", "periodic"]

# From so many data up, a transform in double precision is a burden on the memory.
_LARGE = 500_000
# Beside a kernel's peak: above the rounding of a transform in single precision.
_FAINTEST = 1e-6


class LocalBlur(NamedTuple):
    """Near each datum, A diag(variance) A^T is about `level` times `blur` after its adjoint."""

    blur: Convolution
    level: Array


@runtime_checkable
class Blurring(Protocol):
    """An operator that ends in a convolution. It returns fresh arrays, in the precision given."""

    @property
    def blur(self) -> Convolution: ...

    def local_blur(self, variance: Array, weight: float) -> LocalBlur:
        """`weight` is the typical inverse variance of the noise."""
        ...


class Convolution(Operator):
    """y = psf * x, on data of the given `shape`. The PSF's centre is its element `n // 2`.

    With open edges the input is larger than the data: a margin holds the light from outside, and
    `frame` says where the data lie. `margin` is its least width along each axis, by default the
    PSF's reach.
    Axes of `shape` ahead of the PSF's are separate frames that share the PSF.

    On the `device` "cuda" it takes and gives CuPy arrays. With `rounded`, the PSF's transform is
    kept in single precision, which changes the PSF by a part in ten million.
    """

    def __init__(
        self,
        psf: ArrayLike,
        shape: Sequence[int],
        boundary: Boundary = "open",
        margin: Sequence[int] | None = None,
        *,
        device: str = "cpu",
        rounded: bool = False,
    ) -> None:
        kernel, shape = as_real(psf, "PSF"), tuple(map(int, np.atleast_1d(shape)))
        if boundary not in ("open", "periodic"):
            raise ValueError(f"The boundary must be 'open' or 'periodic', not {boundary!r}.")
        if not 1 <= kernel.ndim <= min(3, len(shape)) or min(shape) < 1:
            raise ValueError(f"A PSF of shape {kernel.shape} cannot blur data of shape {shape}.")
        if not np.isfinite(kernel).all():
            raise ValueError("The PSF holds NaN or infinite values.")
        if not kernel.any():
            raise ValueError("The PSF is empty: it has no element other than zero.")

        self.boundary, self.ndim, self.device = boundary, kernel.ndim, device
        frames, self.field = shape[: -self.ndim], shape[-self.ndim :]
        reach = [k // 2 for k in kernel.shape]
        room = [r * (boundary == "open") for r in (reach if margin is None else margin)]
        sides = list(zip(self.field, room, strict=True))
        self.grid = tuple(fast_length(n + 2 * r) if r else n for n, r in sides)
        self.window = tuple(slice(r, r + n) for n, r in sides)
        self.frame = (slice(None),) * len(frames) + self.window
        self.input_shape, self.output_shape = frames + self.grid, shape
        #: The PSF of each exposure, as given; empty if only the transfer is known.
        self.psfs: tuple[Array, ...] = (kernel,)
        self.keeps_sign = bool((kernel >= 0).all())
        #: The PSF's half-spectrum on `grid`, with a first axis of exposures if there are several.
        self.transfer = rfft(_wrap(kernel, self.grid, device), self.ndim)
        self._is_rounded = rounded
        if rounded:
            self.transfer = _in_single(self.transfer)

    @property
    def has_exposures(self) -> bool:
        return len(self.output_shape) > len(self.input_shape)

    @property
    def blur(self) -> Convolution:
        return self

    @property
    def inside(self) -> Any:
        """The index of the data's place in an array on `grid`, whatever axes it has ahead."""
        return (..., *self.window)

    def apply(self, x: Array) -> Array:
        if np.iscomplexobj(x):
            return self.apply(x.real) + 1j * self.apply(x.imag)
        return self.from_modes(rfft(as_floats(x), self.ndim))

    def adjoint(self, y: Array) -> Array:
        if np.iscomplexobj(y):
            return self.adjoint(y.real) + 1j * self.adjoint(y.imag)
        return irfft(self.to_modes(as_floats(y)), self.grid)

    def from_modes(self, modes: Array) -> Array:
        """`apply`, to an input given by its half-spectrum, which is overwritten."""
        return self._filter(modes, self.transfer_for(modes))

    def to_modes(self, y: Array) -> Array:
        """The half-spectrum of `adjoint`."""
        modes = rfft(self.embed(y), self.ndim)
        reverse_filter(modes, self.transfer_for(y))
        return modes.sum(axis=0) if self.has_exposures else modes

    def transfer_for(self, x: Array) -> Array:
        return self._single if x.dtype.char in "fF" else self.transfer

    def spread(self, variance: Array) -> Array:
        return _not_negative(self._filter(rfft(variance, self.ndim), self._squared_transfer), 1)

    def local_blur(self, variance: Array, weight: float) -> LocalBlur:
        spread = self._filter(rfft(variance, self.ndim), self._squared_transfer)
        return LocalBlur(self, _not_negative(spread, 1 / self.energy, out=spread))

    def embed(self, y: Array) -> Array:
        """Data in their place on the grid, with zeros round them."""
        if self.grid == self.field:
            return y
        padded = namespace(y).empty(y.shape[: -self.ndim] + self.grid, y.dtype)
        for axis, part in enumerate(self.window[::-1]):
            for side in (slice(part.start), slice(part.stop, None)):
                padded[(..., side, *[slice(None)] * axis)] = 0
        scaled(y, None, out=padded[self.inside])
        return padded

    def extend(self, values: Array) -> Array:
        """A map of the frame, continued into the margin."""
        sides = [
            (part.start, n - part.stop) for part, n in zip(self.window, self.grid, strict=True)
        ]
        return np.pad(values, [(0, 0)] * (values.ndim - self.ndim) + sides, "edge")

    def after(self, inner: Operator) -> Operator:
        if (
            isinstance(inner, Convolution)
            and inner.boundary == "periodic"
            and inner.grid == self.grid
            and not inner.has_exposures
        ):
            keeps_sign = self.keeps_sign and inner.keeps_sign
            return self.with_transfer(self.transfer * inner.transfer, keeps_sign=keeps_sign)
        return super().after(inner)

    def with_transfer(self, transfer: Array, *, keeps_sign: bool = False) -> Convolution:
        """The same geometry with another PSF, given by its half-spectrum on `grid`."""
        other = copy(self)
        for name, member in vars(Convolution).items():
            if isinstance(member, cached_property):
                vars(other).pop(name, None)
        other.transfer = _in_single(transfer) if self._is_rounded else transfer
        other.keeps_sign, other.psfs = keeps_sign, ()
        return other

    def with_exposures(self, others: Sequence[Convolution]) -> Convolution:
        """One convolution with a first axis of exposures, so that the input is transformed once."""
        blurs, frames = [self, *others], (1,) * (len(self.input_shape) - self.ndim)
        transfer = np.stack([blur.transfer.reshape(frames + blur.transfer.shape) for blur in blurs])
        joint = self.with_transfer(transfer, keeps_sign=all(blur.keeps_sign for blur in blurs))
        joint.output_shape = (len(blurs), *self.output_shape)
        joint.psfs = tuple(psf for blur in blurs for psf in blur.psfs)
        return joint

    def for_patches(self, count: int, side: Shape) -> Convolution:
        """The same PSFs, on `count` separate frames with open edges."""
        return blur_by(self.psfs or self._psfs_of_transfer(), (count, *side), "open", self.device)

    def input_filter(self, transfer: Array, *, keeps_sign: bool = False) -> Convolution:
        """A periodic filter on this operator's input, for use as a basis."""
        periodic = self.without_margin().with_transfer(transfer, keeps_sign=keeps_sign)
        periodic.output_shape = self.input_shape
        return periodic

    def frequencies(self) -> list[Array]:
        """Radians a pixel along each axis, shaped to broadcast against `transfer`."""
        return half_spectrum_frequencies(self.grid, self.transfer)

    def without_margin(self) -> Convolution:
        """The periodic convolution whose data fill the grid."""
        periodic = copy(self)
        vars(periodic).pop("cosine_power", None)
        periodic.boundary, periodic.field = "periodic", self.grid
        periodic.window, periodic.frame = tuple(slice(0, n) for n in self.grid), ()
        periodic.output_shape = self.output_shape[: -self.ndim] + self.grid
        return periodic

    def kernel(self) -> Array:
        """The PSF on `grid`, with its centre at index zero."""
        return irfft(self.transfer + 0j, self.grid)

    def full_transfer(self) -> Array:
        return unitary_fft(self.kernel(), self.ndim) * np.sqrt(np.prod(self.grid))

    @property
    def gain(self) -> Array:
        """The sum of the PSF, for each exposure, shaped to broadcast against the data."""
        corner: Any = (..., *[slice(1)] * self.ndim)
        return self.transfer[corner].real

    @property
    def total_power(self) -> Array:
        """|transfer|², summed over exposures."""
        power = self._power()
        return power.sum(axis=tuple(range(power.ndim - self.ndim))) if self.has_exposures else power

    @cached_property
    def energy(self) -> Array:
        """The sum of the squared PSF, for each exposure."""
        power = self._power()
        means = [mode_mean(one, self.grid) for one in power.reshape(-1, *power.shape[-self.ndim :])]
        return beside(np.reshape(means, power.shape[: -self.ndim] + (1,) * self.ndim), power)

    @cached_property
    def cosine_power(self) -> Array:
        """|transfer|² at the frequencies of the data's cosine transform, averaged over mirrors."""
        power, xp = self._power(), namespace(self.transfer)
        for axis, n, period in zip(range(-self.ndim, 0), self.field, self.grid, strict=True):
            place = xp.arange(n) * period / (2 * n)
            below = place.astype(int)
            above = np.minimum(below + 1, period // 2)
            if axis != -1:
                power = (power + power.take(-xp.arange(period) % period, axis)) / 2
            share = (place - below).reshape(-1, *[1] * (-1 - axis)).astype(power.dtype)
            power = (1 - share) * power.take(below, axis) + share * power.take(above, axis)
        return power

    def _psfs_of_transfer(self) -> list[Array]:
        """For each exposure, as far out as any has light."""
        kernels = to_host(self.kernel()).reshape(-1, *self.grid)
        light = abs(kernels).max(axis=0)
        places = np.nonzero(light > _FAINTEST * light.max())
        for axis, (at, n) in enumerate(zip(places, self.grid, strict=True), start=1):
            reach = min(np.minimum(at, n - at).max(), (n - 1) // 2)
            kernels = kernels.take(np.arange(-reach, reach + 1), axis)
        return list(kernels)

    def _power(self) -> Array:
        return _squared_size(self.transfer, dtype=self.transfer.real.dtype)

    @cached_property
    def _single(self) -> Array:
        return _in_single(self.transfer)

    @cached_property
    def _squared_transfer(self) -> Array:
        return rfft(self.kernel() ** 2, self.ndim)

    def _filter(self, modes: Array, transfer: Array) -> Array:
        if self.has_exposures:
            modes = modes * transfer
        else:
            multiply_by(modes, transfer)
        return irfft(modes, self.grid)[self.inside]


def blur_by(psfs: Sequence[Array], shape: Shape, boundary: Boundary, device: str) -> Convolution:
    """A method's response, for exposures whose PSFs have one shape."""
    psf_shape, is_large = psfs[0].shape, prod(shape) >= _LARGE
    sides = zip(thrifty_margin(psf_shape), psf_shape, shape[-len(psf_shape) :], strict=True)
    margin = [0 if k == n == 1 else room for room, k, n in sides]  # a lone row has no outside
    first, *others = (
        Convolution(psf, shape, boundary, margin, device=device, rounded=is_large) for psf in psfs
    )
    return first.with_exposures(others) if others else first


def thrifty_margin(psf_shape: Shape) -> list[int]:
    """The PSF's reach, and a little more so that a prior's correlations do not join opposite edges.

    A very wide PSF gets half its reach. Light from the frame still cannot wrap round into it: the
    two sides merely share the far outside, which they see through faint wings.
    """
    spare, usual = (4, 16) if len(psf_shape) < 3 else (0, 8)  # a volume's margin costs far more
    return [max(min(k // 2 + spare, usual), -(-k // 4)) for k in psf_shape]


def _wrap(kernel: Array, grid: Shape, device: str) -> Array:
    """Wind a centred kernel round the grid, with its centre at index zero."""
    sides = list(zip(kernel.shape, grid, strict=True))
    folded = np.zeros(np.minimum(kernel.shape, grid))
    np.add.at(folded, np.ix_(*(np.arange(k) % n for k, n in sides)), kernel)
    xp = namespace(folded := to_device(folded, device))
    wrapped = xp.zeros(grid)
    wrapped[xp.ix_(*((xp.arange(min(k, n)) - k // 2) % n for k, n in sides))] = folded
    return wrapped


def _in_single(transfer: Array) -> Array:
    return transfer.astype(np.complex64 if np.iscomplexobj(transfer) else np.float32, copy=False)


@fused
def reverse_filter(xp: Any, modes: Array, transfer: Array) -> None:
    modes *= xp.conj(transfer)


@mapped
def _squared_size(xp: Any, z: Array) -> Array:
    return xp.real(z * xp.conj(z))


@mapped
def _not_negative(xp: Any, x: Array, factor: Array) -> Array:
    return xp.maximum(x, 0) * factor
