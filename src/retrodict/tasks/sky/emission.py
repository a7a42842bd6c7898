"""How each component's brightness varies with frequency, in microkelvin of CMB temperature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...arrays import Array

T_CMB = 2.7255
#: h / k, in kelvin a gigahertz.
_QUANTUM = 0.04799243


def rayleigh_jeans(ghz: Array) -> Array:
    """The brightness temperature of a unit of CMB temperature."""
    x = _QUANTUM * ghz / T_CMB
    return np.asarray((x / (2 * np.sinh(x / 2))) ** 2)


@dataclass(frozen=True)
class Band:
    """A channel's frequencies in GHz, and the share of its response to the CMB that each has."""

    ghz: Array
    weights: Array

    @classmethod
    def at(cls, ghz: float) -> Band:
        return cls(np.array([float(ghz)]), np.ones(1))

    @property
    def centre(self) -> float:
        return float(self.ghz @ self.weights)


@dataclass(frozen=True)
class Emission:
    #: CMB temperature for a unit of the component, from GHz and the `indices` by name.
    law: Callable[..., Array]
    #: What a unit of the component is.
    unit: str
    #: Their first values. Those in `ranges` may be fitted, and may vary over the sky.
    indices: Mapping[str, float] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    is_polarised: bool = False

    def through(self, bands: Sequence[Band], **changed: float) -> Array:
        indices = {**self.indices, **changed}
        return np.array([band.weights @ self.law(band.ghz, **indices) for band in bands])


def _blackbody(ghz: Array) -> Array:
    return np.ones_like(ghz)


def _thermal_sz(ghz: Array) -> Array:
    x = _QUANTUM * ghz / T_CMB
    return np.asarray(x / np.tanh(x / 2) - 4)


def _dust(ghz: Array, index: float, temperature: float) -> Array:
    planck = np.expm1(_QUANTUM * 353 / temperature) / np.expm1(_QUANTUM * ghz / temperature)
    return np.asarray((ghz / 353) ** (index + 1) * planck / rayleigh_jeans(ghz))


def _power_law(ghz: Array, index: float) -> Array:
    return np.asarray((ghz / 30) ** index / rayleigh_jeans(ghz))


EMISSIONS = {
    "cmb": Emission(_blackbody, "uK", is_polarised=True),
    "kinetic_sz": Emission(_blackbody, "uK"),
    "sz": Emission(_thermal_sz, "uK of y T_CMB"),
    "dust": Emission(
        _dust,
        "uK_RJ at 353 GHz",
        {"index": 1.6, "temperature": 19.6},
        {"index": (1.0, 2.3), "temperature": (10.0, 35.0)},
        is_polarised=True,
    ),
    "synchrotron": Emission(
        _power_law, "uK_RJ at 30 GHz", {"index": -3.1}, {"index": (-3.8, -2.5)}, is_polarised=True
    ),
    "free_free": Emission(_power_law, "uK_RJ at 30 GHz", {"index": -2.14}),
}
