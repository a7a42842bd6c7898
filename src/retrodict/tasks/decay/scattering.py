"""Dynamic light scattering: from a rate of decay to a particle's size."""

from dataclasses import dataclass, fields

import numpy as np

from ...arrays import Array
from ...arrays.units import settle_units

_BOLTZMANN = 1.380649e-23
# In nanometres.
_SMALLEST = 0.2
# The main peak reaches this factor to either side of the median rate; dust lies beyond.
_PEAK = 5


@dataclass(frozen=True)
class Scattering:
    """The conditions of a light-scattering run. The defaults are water at 20 °C, and red light."""

    #: In degrees.
    angle: float
    #: In vacuum, in nanometres.
    wavelength: float = 632.8
    #: In kelvin.
    temperature: float = 293.15
    #: In centipoise, which is mPa s.
    viscosity: float = 1.002
    index: float = 1.332
    #: The lag's unit, in seconds.
    time_unit: float = 1e-3

    def __post_init__(self) -> None:
        settle_units(self, angle="deg", wavelength="nm", temperature="K", viscosity="mPa s")
        settle_units(self, index="", time_unit="s")
        for name in (field.name for field in fields(self)):
            if not 0 < getattr(self, name) < (360 if name == "angle" else np.inf):
                raise ValueError(f"The scattering's {name} cannot be {getattr(self, name)}.")

    @property
    def fastest(self) -> float:
        """The rate of a small molecule. Anything faster is the detector's own afterpulsing."""
        return float(self.radius(np.ones(()))) / _SMALLEST

    def averages(self, rates: Array, amplitudes: Array, owners: Array) -> dict[str, Array]:
        """For each sample of atoms, the main peak's z-average radius and polydispersity index."""
        order = np.argsort(rates)
        middle = np.searchsorted(np.cumsum(amplitudes[order]), amplitudes.sum() / 2)
        weights = amplitudes * (abs(np.log(rates / rates[order[middle]])) < np.log(_PEAK))
        total, first, second = (np.bincount(owners, weights * rates**n) for n in range(3))
        total, first, second = total[total > 0], first[total > 0], second[total > 0]
        return {
            "radius": self.radius(first / total),
            "polydispersity": second * total / first**2 - 1,
        }

    def radius(self, rates: Array) -> Array:
        """The hydrodynamic radius in nanometres, by the Stokes-Einstein relation."""
        wavenumber = 4e9 * np.pi * self.index * np.sin(np.radians(self.angle) / 2) / self.wavelength
        diffusion = rates / self.time_unit / wavenumber**2
        return 1e9 * _BOLTZMANN * self.temperature / (6e-3 * np.pi * self.viscosity * diffusion)
