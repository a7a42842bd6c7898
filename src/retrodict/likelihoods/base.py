"""The contract that every likelihood keeps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Shape, as_map, beside, device_of, namespace, quotient, to_device
from ..operators import Operator


class Likelihood(ABC):
    """Data, their noise and their mask.

    Solvers see the form that `standardise` returns, with real and independent data. There, `r` is
    the prediction and `u` its multiplier, which at the optimum is minus the misfit's gradient.
    """

    data: Array
    #: The astropy unit of the response's prediction, if the data came with one.
    unit: Any = None
    #: Which data are used.
    valid: Array
    #: Whether the errors' scale is fitted: always, never, or (None) if the data refute it.
    fit_scale: bool | None = False

    @property
    def count(self) -> int:
        """The number of real data in use."""
        return int(np.count_nonzero(self.valid)) * (1 + np.iscomplexobj(self.data))

    @property
    def is_coarse(self) -> bool:
        """Whether the rounding of a prediction in single precision is lost in the noise."""
        return False

    @cached_property
    def peak(self) -> float:
        """The largest size of real `observed` data."""
        observed = self.observed()
        return max(float(observed.max()), -float(observed.min()))

    def on(self, device: str) -> Self:
        if device == device_of(self.data):
            return self
        other = copy(self)
        for name, value in vars(self).items():
            if isinstance(value, type(self.data)):
                setattr(other, name, to_device(value, device))
        return other

    def standardise(self, response: Operator) -> tuple[Operator, Likelihood]:
        """An equivalent pair in which the data are independent."""
        return response, self

    def softened(self, gap: float) -> Likelihood:
        """A version whose constraints are smooth barriers, which cost well under `gap` nats."""
        return self

    def confined(self) -> Likelihood:
        """A version for predictions that are not known to be positive."""
        return self

    @abstractmethod
    def select(self, pick: Callable[[Array], Array]) -> Likelihood:
        """The likelihood of the data that `pick` takes from an array of the data's shape."""

    @abstractmethod
    def without(self, mask: Array) -> Likelihood:
        """With these data left out as well."""

    @abstractmethod
    def over(self, gain: Array) -> Likelihood:
        """The same, for independent real data and a response that has been divided by `gain`."""

    @abstractmethod
    def misfit(self, r: Array) -> float:
        """Half of chi², or of the deviance; infinite where the prediction is impossible."""

    @abstractmethod
    def log_normalisation(self) -> float:
        """The log likelihood of a perfect fit."""

    @abstractmethod
    def multiplier(self, r: Array, proposed: Array | None = None) -> Array:
        """`proposed`, moved inside the conjugate's domain; without it, a first guess."""

    @abstractmethod
    def linearise(self, r: Array, u: Array) -> tuple[Array, Array]:
        """The curvature's root w and the pull b for which Newton's step is du = w (b - w dr)."""

    @abstractmethod
    def gap(self, r: Array, u: Array) -> float:
        """misfit(r) + conjugate(-u) + u.r: the likelihood's share of the duality gap."""

    @abstractmethod
    def root_weight(self, r: Array) -> Array:
        """The square root of the misfit's curvature."""

    @abstractmethod
    def observed(self) -> Array:
        """The data in the prediction's units, with zeros where they are missing."""

    @abstractmethod
    def deviation(self, r: Array | None = None) -> Array:
        """The noise of `observed`, if the truth is `r` or else as the data suggest."""

    @abstractmethod
    def proximal(self, base: Array, unit: float, coupling: Array) -> Callable[[Array], Array]:
        """t -> the z that minimises misfit(base + unit z) + coupling (z - t)² / 2."""

    @abstractmethod
    def nudged(self, deviations: Array) -> Likelihood:
        """With each datum moved by so many of its own `deviation`."""

    def expected_weight(self, r: Array | None) -> Array:
        """1 / `deviation`² as a map, with zeros where the data are missing."""
        deviation = np.broadcast_to(self.deviation(r), self.data.shape)
        return quotient(self.valid * 1.0, deviation**2)

    def residuals(self, r: Array) -> Array:
        """Data minus prediction, in standard deviations; zero where the data are missing."""
        return (self.observed() - r) * np.sqrt(self.expected_weight(r))


class NoDataError(ValueError):
    """Nothing is left to fit. Of one tile among many, that is no fault."""


def usable(mask: ArrayLike | None, shape: Shape, *conditions: Array) -> Array:
    """Where every condition holds and `mask`, which is true on data to leave out, is false."""
    valid = namespace(conditions[0]).ones(shape, bool)
    if mask is not None:
        valid &= beside(as_map(mask, shape, "mask", stay=True), valid) == 0
    for condition in conditions:
        if condition.ndim or not condition:  # broadcasting a single truth is slow
            valid &= condition
    if not valid.any():
        raise NoDataError(
            "There are no valid data: all are masked, not finite, or have no usable error."
        )
    return valid
