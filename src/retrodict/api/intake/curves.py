"""The curves of `fit_decay` and `fit_lines`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays.labelled import aligned, bare, in_order, is_xarray, sigma_of
from ...arrays.units import Unit, in_unit, unit_name, unit_of, unit_product
from ...tasks.curves import Points, each_curve


@dataclass(frozen=True)
class Curves:
    """`x` and `y` are as the user gave them."""

    x: Any
    y: Any
    #: What x is called.
    name: str
    #: The name of its unit, which may be only a label; "" if it has none.
    x_unit: str

    @classmethod
    def of(cls, x: Any, y: Any, name: str, unit: Unit) -> Curves:
        return cls(
            x, in_order(y, x.dims) if is_xarray(x) else y, name, unit_name(unit or unit_of(x))
        )

    @property
    def y_unit(self) -> Unit:
        return unit_of(self.y)

    def along(self, value: Any, name: str, power: int = 1) -> Any:
        """In the unit of x, or in a power of it."""
        if unit_of(value) is None:
            return bare(value)
        return in_unit(value, unit_product((self.x_unit, power)), name)

    def beside(self, value: Any, name: str) -> Any:
        """In the unit of y, for all curves or for each."""
        like = (
            self.x if is_xarray(self.x) and np.ndim(bare(value)) == 1 == np.ndim(self.x) else None
        )
        is_shared = like is not None and getattr(value, "dims", None) == like.dims
        return in_unit(aligned(value, like if is_shared else self.y, name), self.y_unit, name)

    def points(
        self, sigma: Any, mask: Any, noise: str, bytes_a_point: float
    ) -> tuple[list[Points], bool]:
        """As `each_curve` gives them."""
        x, y = self.along(self.x, self.name), in_unit(self.y, self.y_unit, "data")
        if sigma is None and noise != "poisson":
            sigma = sigma_of(self.y)
        if unit_of(sigma) is not None and np.shape(bare(sigma)) == np.shape(x) * 2 != np.shape(y):
            sigma = in_unit(sigma, unit_product((self.y_unit, 2)), "covariance")
        sigma, mask = self.beside(sigma, "sigma"), bare(aligned(mask, self.y, "mask"))
        return each_curve(x, y, sigma, mask, noise, self.name, bytes_a_point)
