"""Recipes that lead from any response and likelihood to an outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..inference import Outcome
from ..inference.infer import check_alpha
from ..likelihoods import Likelihood
from ..operators import Operator
from .auto import auto
from .edge import edge
from .flat import flat_outcome
from .fourier import fastmem, wiener
from .mem import mem
from .multiscale import multiscale
from .options import Options
from .pixon import KERNELS, pixon
from .study import Study
from .wavelet import wavelet


@dataclass(frozen=True)
class Method:
    name: str
    recipe: Callable[[Study], Outcome]
    #: The options that it takes, beyond those that all do.
    options: tuple[str, ...] = ()
    #: Whether the recipe itself answers for data that hold nothing.
    detects: bool = False

    def __call__(self, response: Operator, likelihood: Likelihood, options: Options) -> Outcome:
        study = Study(response, likelihood, options)
        if self.name == "auto" and options.mem_settings:
            outcome = mem(study)
            note = f"The mem method was used, because of: {', '.join(options.mem_settings)}."
            return replace(outcome, notes=(*outcome.notes, note))
        if self.detects or study.shows_structure:
            return self.recipe(study)
        return flat_outcome(study, self.name)


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto, ("width", "positive", "model")),
        Method("wiener", wiener, ("spectrum",), detects=True),
        Method("mem", mem, ("width", "positive", "model"), detects=True),
        Method("fastmem", fastmem, ("spectrum",), detects=True),
        Method("multiscale", lambda study: multiscale(study).finish()),
        Method("wavelet", lambda study: wavelet(study).finish()),
        Method("edge", lambda study: edge(study).finish(), ("positive",)),
        Method("pixon", pixon, ("width", "kernel")),
    )
}


def check_options(method: str, options: Options) -> None:
    if method not in METHODS:
        raise ValueError(f"The method must be one of {', '.join(METHODS)}; not {method!r}.")
    check_alpha(options.alpha)
    if method == "edge" and options.alpha in ("classic", "historic"):
        raise ValueError(f"The edge method takes a number or risk for alpha, not {options.alpha}.")
    if options.width is not None and not 0 <= options.width < float("inf"):
        raise ValueError(f"The width must be zero or more pixels, not {options.width}.")
    if options.seed < 0:
        raise ValueError(f"The seed must be zero or more, not {options.seed}.")
    for name in ("width", "positive", "model", "spectrum", "kernel"):
        if getattr(options, name) is not None and name not in METHODS[method].options:
            raise ValueError(f"The {method} method has no use for the {name} option.")
    if options.kernel not in (None, *KERNELS):
        raise ValueError(f"The kernel must be one of {', '.join(KERNELS)}; not {options.kernel!r}.")


__all__ = ["METHODS", "Options", "check_options"]
