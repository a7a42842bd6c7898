"""Recipes that lead from a response and a likelihood to an outcome."""

from collections.abc import Callable

from ..inference import Outcome
from ..inference.infer import check_alpha
from ..likelihoods import Likelihood
from ..operators import Convolution
from .mem import mem
from .options import Options
from .wiener import wiener

METHODS: dict[str, Callable[[Convolution, Likelihood, Options], Outcome]] = {
    "auto": mem,
    "mem": mem,
    "wiener": wiener,
}
_OWN_OPTIONS = {
    "auto": ("width", "positive", "model"),
    "mem": ("width", "positive", "model"),
    "wiener": ("spectrum",),
}


def check_options(method: str, options: Options) -> None:
    if method not in METHODS:
        raise ValueError(f"The method must be one of {', '.join(METHODS)}; not {method!r}.")
    check_alpha(options.alpha)
    if options.width is not None and not 0 <= options.width < float("inf"):
        raise ValueError(f"The width must be zero or more pixels, not {options.width}.")
    if options.seed < 0:
        raise ValueError(f"The seed must be zero or more, not {options.seed}.")
    for name in ("width", "positive", "model", "spectrum", "kernel"):
        if getattr(options, name) is not None and name not in _OWN_OPTIONS[method]:
            raise ValueError(f"The {method} method has no use for the {name} option.")


__all__ = ["METHODS", "Options", "check_options"]
