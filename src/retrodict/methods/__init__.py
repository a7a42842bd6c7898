"""Recipes that lead from any response and likelihood to an outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from dataclasses import fields as parts_of

from ..inference import Outcome
from ..inference.infer import RULES, check_alpha
from ..likelihoods import Likelihood
from ..operators import Operator
from .auto import auto
from .edge import edge
from .flat import Flat
from .fourier import fastmem, wiener
from .mem import mem
from .multiscale import multiscale
from .options import Options
from .pixon import KERNELS, pixon
from .study import Study
from .tuning import Lesson, Rehearsal, Tuning
from .wavelet import wavelet


@dataclass(frozen=True)
class Method:
    name: str
    recipe: Callable[[Study], Tuning]
    #: The options that it takes, beyond those that all do.
    options: tuple[str, ...] = ()
    #: Whether the recipe itself answers for data that hold nothing.
    detects: bool = False

    def __call__(self, response: Operator, likelihood: Likelihood, options: Options) -> Outcome:
        study = Study(response, likelihood, options)
        tuning, whole = self._tune(study), study.whole
        if study.patches.glance is not whole:
            tuning = tuning.for_other_data()
        del study
        return tuning.fit(whole, options)

    def rehearse(self, response: Operator, likelihood: Likelihood, options: Options) -> Rehearsal:
        study = Study(response, likelihood, options)
        tuning, model = self._tune(study), options.model
        own = replace(options, model=None if model is None else study.patches.pick(model))
        outcome = tuning.fit(study.patches.glance, own)
        alpha = outcome.fit.solution.alpha if outcome.rule in (*RULES, "fixed") else "auto"
        lesson = Lesson(tuning.for_other_data(), study.whole.gist, alpha, outcome.rule)
        parts = {part.name: getattr(outcome, part.name) for part in parts_of(outcome)}
        return Rehearsal(**parts, lesson=lesson)

    def _tune(self, study: Study) -> Tuning:
        if self.name == "auto" and study.options.mem_settings:
            reasons = ", ".join(study.options.mem_settings)
            return mem(study, f"The mem method was used, because of: {reasons}.")
        if self.detects or study.shows_structure:
            return self.recipe(study)
        return Flat.of(study, self.name)


METHODS = {
    method.name: method
    for method in (
        Method("auto", auto, ("width", "positive", "model")),
        Method("wiener", wiener, ("spectrum",), detects=True),
        Method("mem", mem, ("width", "positive", "model"), detects=True),
        Method("fastmem", fastmem, ("spectrum",), detects=True),
        Method("multiscale", lambda study: multiscale(study).tuning),
        Method("wavelet", lambda study: wavelet(study).tuning),
        Method("edge", lambda study: edge(study).tuning, ("positive",)),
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
    if options.device not in (None, "cpu", "cuda"):
        raise ValueError(f"The device must be 'cpu' or 'cuda', not {options.device!r}.")
    if options.seed < 0:
        raise ValueError(f"The seed must be zero or more, not {options.seed}.")
    for name in ("width", "positive", "model", "spectrum", "kernel"):
        if getattr(options, name) is not None and name not in METHODS[method].options:
            raise ValueError(f"The {method} method has no use for the {name} option.")
    if options.kernel not in (None, *KERNELS):
        raise ValueError(f"The kernel must be one of {', '.join(KERNELS)}; not {options.kernel!r}.")


__all__ = ["METHODS", "Options", "check_options"]
