"""What a method is told, beyond the response and the likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..solvers import MAX_ITERATIONS

#: Told, in a few words, of each stage as it starts.
Progress = Callable[[str], None]


def quietly(stage: str) -> None:
    """Progress that goes nowhere."""


@dataclass(frozen=True)
class NoiseColour:
    """Noise that is correlated between neighbours, in data that are fitted as if it were white."""

    correlation: float = 0.0
    #: Its power on large scales, over that of the white noise.
    power: float = 1.0

    def spectrum(self, frequencies: list[Array]) -> Array:
        """Its power over the white noise's. The correlation is along the last two axes."""
        twice, shape = 2 * self.correlation, np.asarray(self.power)
        for k in frequencies[-2:] if twice else ():
            shape = shape * (1 + twice * np.cos(k)) / (1 + twice)
        return shape


@dataclass(frozen=True)
class Options:
    alpha: float | str = "auto"
    #: MEM: the correlation kernel's standard deviation in pixels.
    width: float | None = None
    #: MEM: whether the signal has a floor, or takes either sign.
    positive: bool | None = None
    #: MEM: the model, in the signal's units.
    model: Array | None = None
    #: Wiener: the signal's power, from the frequency in cycles a pixel.
    spectrum: Callable[[Array], Array] | None = None
    #: Pixon: the kernel's shape.
    kernel: str | None = None
    max_iterations: int = MAX_ITERATIONS
    seed: int = 0
    progress: Progress = quietly
    colour: NoiseColour = NoiseColour()
