"""One coordinate of the atoms' positions, and the bins on which their density is shown."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    bins: int
    #: Whether atoms and bins are uniform in the logarithm.
    is_log: bool = False
    unit: str = ""

    @property
    def edges(self) -> Array:
        return (np.geomspace if self.is_log else np.linspace)(self.low, self.high, self.bins + 1)

    @property
    def centres(self) -> Array:
        uniform = self.uniform(self.edges)
        return self.shown((uniform[1:] + uniform[:-1]) / 2)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def linear(self) -> tuple[str, str, float, float]:
        """The uniform coordinate's name and unit, its value in the first bin, and its step."""
        first, second = self.uniform(self.centres[:2]).tolist()
        named = (f"ln({self.label})", "") if self.is_log else (self.name, self.unit)
        return (*named, first, second - first)

    def uniform(self, values: Array) -> Array:
        """The coordinate in which the prior is uniform."""
        return np.log(values) if self.is_log else values

    def shown(self, uniform: Array) -> Array:
        return np.exp(uniform) if self.is_log else uniform
