"""Gaussian noise: independent or correlated, on real or complex data."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_map, as_numbers, beside, dot, is_uniform, mapped, quotient, summed
from ..arrays.labelled import aligned, bare, sigma_of
from ..arrays.units import in_unit, unit_of, unit_product
from ..operators import Matrix, Operator, Parts, Reshape, covariance_root
from .base import Likelihood, usable

# The largest datum, over the least error, that single precision can serve.
_SINGLE_RANGE = 3e4


class GaussianNoise(Likelihood):
    """Data with Gaussian errors.

    `sigma` is a number or a map. A full `covariance` of the flattened data may stand in its place.
    For complex data either describes the real and the imaginary part alike. With neither, the
    errors are equal and their size is fitted.

    A datum is left out if `mask` is true there, or it or its error is not finite, or its error is
    not positive. `fit_scale` says whether a common factor on the errors is fitted: always, never,
    or by default only when alpha is chosen by a rule and the fit refutes them.
    """

    def __init__(
        self,
        data: ArrayLike,
        sigma: ArrayLike | None = None,
        *,
        covariance: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        fit_scale: bool | None = None,
    ) -> None:
        self.unit = unit_of(data)
        values = np.atleast_1d(as_numbers(in_unit(data, self.unit, "data"), "data", stay=True))
        sigma = sigma_of(data) if sigma is None and covariance is None else sigma
        if sigma is not None and covariance is not None:
            raise ValueError("Give either sigma or a covariance, not both.")
        if values.size > 1 and sigma is not None and np.shape(bare(sigma)) == (values.size,) * 2:
            sigma, covariance = None, sigma
        sigma = in_unit(aligned(sigma, data, "sigma"), self.unit, "sigma")
        mask = bare(aligned(mask, data, "mask"))
        if covariance is not None:
            covariance = in_unit(covariance, unit_product((self.unit, 2)), "covariance")
        self.covariance = None if covariance is None else as_numbers(covariance, "covariance")
        if self.covariance is not None:
            if self.covariance.shape != (values.size,) * 2:
                raise ValueError(
                    f"The covariance has shape {self.covariance.shape}, "
                    f"but there are {values.size} data."
                )
            sigma = np.sqrt(self.covariance.diagonal().real.clip(0)).reshape(values.shape)

        errors = as_map(1.0 if sigma is None else sigma, values.shape, "sigma", stay=True)
        errors = beside(errors, values)
        known = np.isfinite(errors) & (errors > 0)
        self.valid = usable(mask, values.shape, np.isfinite(values), known)
        self.fit_scale = True if sigma is None and fit_scale is None else fit_scale
        self.is_complete = bool(self.valid.all())
        self.data = values if self.is_complete else np.where(self.valid, values, 0)
        self.sigma = errors if self.is_complete else np.where(self.valid, errors, 0)
        self._root_weight = quotient(1, self.sigma)
        self._log_jacobian = 0.0

    @cached_property
    def is_coarse(self) -> bool:
        sharpest = float(self._root_weight.max())
        return 1e-6 < sharpest < 1e6 and self.peak * sharpest < _SINGLE_RANGE

    @cached_property
    def is_even(self) -> bool:
        """Whether all valid data have the same error."""
        return is_uniform(self.sigma[self.valid] if self.sigma.ndim else self.sigma)

    def standardise(self, response: Operator) -> tuple[Operator, Likelihood]:
        if self.covariance is None:
            return response, self
        keep = self.valid.ravel()
        root = covariance_root(self.covariance[np.ix_(keep, keep)]).entries
        if np.triu(root, 1).any():
            raise ValueError("The noise covariance is singular, so it has no inverse.")
        whiten = np.zeros_like(self.covariance)
        whiten[np.ix_(keep, keep)] = np.linalg.inv(root)
        white = GaussianNoise(whiten @ self.data.ravel(), 1, mask=~keep, fit_scale=self.fit_scale)
        white._log_jacobian = -float(np.log(root.diagonal().real).sum())
        return Matrix(whiten) @ Reshape(self.data.shape, keep.shape) @ response, white

    def parts(self) -> GaussianNoise:
        """Complex data as real ones, with a first axis of (real, imaginary)."""
        split = Parts.split(self.data)
        sigma = np.broadcast_to(self.sigma, split.shape) if self.sigma.ndim else self.sigma
        real = GaussianNoise(split, sigma, fit_scale=self.fit_scale)
        real._log_jacobian = 2 * self._log_jacobian
        return real

    def scaled(self, factor: float) -> GaussianNoise:
        """With errors `factor` times as large, and taken as right."""
        other = GaussianNoise(self.data, self.sigma * factor, fit_scale=False)
        other._log_jacobian = self._log_jacobian
        return other

    def select(self, pick: Callable[[Array], Array]) -> GaussianNoise:
        sigma = pick(self.sigma) if self.sigma.ndim else self.sigma
        return GaussianNoise(pick(self.data), sigma, fit_scale=self.fit_scale)

    def without(self, mask: Array) -> GaussianNoise:
        sigma, mask = self.sigma if self.covariance is None else None, mask | ~self.valid
        return GaussianNoise(
            self.data, sigma, covariance=self.covariance, mask=mask, fit_scale=self.fit_scale
        )

    def over(self, gain: Array) -> GaussianNoise:
        sigma = self.sigma / gain
        sigma = np.broadcast_to(sigma, self.data.shape) if sigma.size > 1 else sigma
        other = GaussianNoise(self.data / gain, sigma, fit_scale=self.fit_scale)
        other._log_jacobian = self._log_jacobian - float(np.sum(np.log(gain) * self.valid))
        return other

    def misfit(self, r: Array) -> float:
        return _square(self.data, r, self._root_weight, None, None) / 2

    def log_normalisation(self) -> float:
        mean_log = np.log(self.sigma[self.valid] if self.sigma.ndim else self.sigma).mean()
        return self._log_jacobian - self.count * float(mean_log + np.log(2 * np.pi) / 2)

    def multiplier(self, r: Array, proposed: Array | None = None) -> Array:
        return np.zeros_like(self.data, self._kind(r)) if proposed is None else proposed

    def linearise(self, r: Array, u: Array) -> tuple[Array, Array]:
        weight = self._root_weight
        return weight, _pulls(self.data, r, weight, self.sigma, u, dtype=self._kind(r))

    def gap(self, r: Array, u: Array) -> float:
        return _square(self.data, r, self._root_weight, self.sigma, u) / 2

    def root_weight(self, r: Array) -> Array:
        return self._root_weight

    def observed(self) -> Array:
        return self.data

    def deviation(self, r: Array | None = None) -> Array:
        return self.sigma

    def expected_weight(self, r: Array | None) -> Array:
        return np.broadcast_to(self._root_weight**2, self.data.shape)

    def proximal(self, base: Array, unit: float, coupling: Array) -> Callable[[Array], Array]:
        weight = (self._root_weight * unit) ** 2
        share = weight / (weight + coupling)
        pull = (share * (self.data - base) / unit).astype(np.float32)
        kept = beside(1 - share, pull).astype(np.float32)
        return lambda t: _affine(t, kept, pull)

    def nudged(self, deviations: Array) -> GaussianNoise:
        other = copy(self)
        other.data = self.data + deviations * self.sigma
        return other

    def residuals(self, r: Array) -> Array:
        return _pulls(self.data, r, self._root_weight, None, None)

    def _kind(self, r: Array) -> Any:
        return np.float32 if r.dtype == np.float32 else self.data.dtype


def _pull(xp: Any, data: Array, r: Array, root_weight: Array, sigma: Any, u: Any) -> Array:
    residual = (data - r) * root_weight
    return residual if u is None else residual - sigma * u


_pulls = mapped(_pull)


@mapped
def _affine(xp: Any, x: Array, factor: Array, shift: Array) -> Array:
    return x * factor + shift


@summed
def _square(xp: Any, *terms: Any) -> tuple[Array, Array]:
    pull = _pull(xp, *terms)
    return pull, pull


class CompressedNoise(GaussianNoise):
    """White data that stand for the `original`, whose other combinations no signal can reach."""

    def __init__(self, data: Array, original: Likelihood) -> None:
        super().__init__(data, 1.0, fit_scale=False)
        self._beyond = max(2 * original.misfit(np.zeros(())) - dot(data, data), 0.0)
        self._count = original.count
        self._normalisation = original.log_normalisation()

    @property
    def count(self) -> int:
        return self._count

    def misfit(self, r: Array) -> float:
        return super().misfit(r) + self._beyond / 2

    def log_normalisation(self) -> float:
        return self._normalisation
