"""What a method is told, beyond the response and the likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

from ..arrays import Array, Shape
from ..solvers import MAX_ITERATIONS

#: Told, in a few words, of each stage as it starts.
Progress = Callable[[str], None]


def quietly(stage: str) -> None:
    """Progress that goes nowhere."""


@dataclass(frozen=True)
class Strip:
    """For data that are unrelated blocks side by side. No patch may cross a join."""

    block: Shape
    #: The blocks to take as patches, with their weights, if they were drawn from larger data.
    drawn: dict[int, float] | None = None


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
    #: A rough signal, which spares a response that is no convolution a first fit.
    rough: Array | None = None
    strip: Strip | None = None
    max_iterations: int = MAX_ITERATIONS
    #: "cpu" or "cuda"; by default, where the data are.
    device: str | None = None
    seed: int = 0
    progress: Progress = quietly

    @property
    def mem_settings(self) -> list[str]:
        """Those given that only make sense for one fixed prior, which `auto` takes to be MEM's."""
        given = {"width": self.width, "model": self.model}
        return ["alpha"] * (self.alpha != "auto") + [n for n, v in given.items() if v is not None]
