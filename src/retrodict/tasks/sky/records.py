"""What component separation takes, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ...arrays import Array
from ...methods.options import Progress, quietly
from ...operators.harmonics import Harmonics
from .emission import Band, Emission


@dataclass(frozen=True)
class Channels:
    """Maps of temperature, or of Q and U, in microkelvin of CMB temperature."""

    #: Spin 0 or 2, on the maps' pixels, to the greatest multipole that is used.
    harmonics: Harmonics
    #: One for each channel, in single or double precision. They are never changed.
    maps: Sequence[Array]
    bands: Sequence[Band]
    #: [channel, multipole], with any pixel window.
    beams: Array
    #: [channel, multipole]: the noise's power in the maps. NaN for a channel where it is unknown.
    noise: Array
    #: True on pixels that are not to be used, whatever they hold, in any channel.
    mask: Array | None = None
    #: For each channel, the noise's variance in each pixel over its mean; None where it is even.
    unevenness: Sequence[Array | None] | None = None


@dataclass(frozen=True)
class Settings:
    #: The results' beam, by multipole.
    beam: Array
    #: "auto", "fastmem" or "wiener".
    method: str = "auto"
    #: By default, as many of the standard ones as the channels allow.
    components: Mapping[str, Emission] | None = None
    derivatives: bool = True
    fit_indices: bool = True
    #: Given powers by multipole: a name for an auto-spectrum, a pair of names for a cross-spectrum.
    #: For polarisation each is [EE or BB, multipole].
    spectra: Mapping[str | tuple[str, str], Array] = field(default_factory=dict)
    seed: int = 0
    progress: Progress = quietly


@dataclass(frozen=True)
class Spectra:
    """Powers in bins, free of noise and beams. Arrays are [bin], or [EE or BB, bin]."""

    #: Bin b holds the multipoles edges[b] <= l < edges[b + 1].
    edges: Array
    #: By pair of names, in the components' order: (power, error).
    powers: Mapping[tuple[str, str], tuple[Array, Array]]


class Recovered(Protocol):
    """One component. Maps have the shape of a channel's, and are made when they are asked for."""

    @property
    def unit(self) -> str: ...
    @property
    def modes(self) -> Array:
        """At the results' beam; [E or B, mode] for polarisation."""

    def estimate(self) -> Array: ...
    def std(self) -> Array: ...
    def sample(self, index: int) -> Array: ...


@dataclass(frozen=True)
class Separation:
    components: Mapping[str, Recovered]
    #: Found when it is asked for, as are the residuals.
    spectra: Callable[[], Spectra]
    #: A channel's map less the fit, by its index.
    residual: Callable[[int], Array]
    #: Each channel's residual power over what the noise would leave; near 1 for a good fit.
    misfits: Array
    #: [channel, multipole], as it was given or measured.
    noise: Array
    converged: bool
    #: Plain values: the method, fitted indices, derivatives used and so on.
    choices: Mapping[str, Any]
    #: They include the warning for a model that does not fit.
    notes: tuple[str, ...]
