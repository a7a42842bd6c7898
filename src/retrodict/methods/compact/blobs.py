"""Maximum entropy on lattices of blobs, whose models and quanta are learned from fit to fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...inference import Fit
from ...operators import Lattices
from ...priors import Entropy
from ...solvers import Solution, solve
from ..smoothing import smoothed
from .model import model_from
from .view import View

# While a prior is being learned, a fit may be this far from its optimum: in nats, and nats a datum.
_ROUGH, _ROUGH_A_DATUM = 0.3, 1e-4
# A prior that cannot fit the data will be dropped, and needs its optimum only to this share.
_SLACK = 0.02
# With fewer quanta a good measurement, Laplace's method fails for the evidence and the errors.
_FEWEST = 0.7


@dataclass(frozen=True)
class Field:
    """In pixels and in the image's units. The two images are on the whole grid."""

    width: float
    #: 1 / alpha.
    quantum: float
    model: Array
    #: The blobs' brightness, from which a fit starts.
    start: Array


@dataclass(frozen=True)
class Lesson:
    fields: Sequence[Field]
    #: Each field's share of the image.
    images: Sequence[Array]
    seed: int

    def applied(self, view: View) -> Trial:
        """A fit to this view, with each field's model made from its image."""
        unfitted, fields = view.unfitted(np.sum(self.images, axis=0)), []
        for field, image in zip(self.fields, self.images, strict=True):
            model = model_from(
                image,
                unfitted if field is self.fields[-1] else None,
                view,
                field.width,
                field.quantum,
            )
            fields.append(replace(field, model=model))
        return fitted(view, fields, self.seed)


@dataclass(frozen=True)
class Trial:
    view: View
    fields: tuple[Field, ...]
    basis: Lattices
    fit: Fit

    @cached_property
    def images(self) -> list[Array]:
        return self.basis.images(self.fit.solution.hidden)

    @property
    def signal(self) -> Array:
        return np.asarray(np.sum(self.images, axis=0))

    @property
    def log_evidence(self) -> float:
        return self.fit.log_evidence.value

    @cached_property
    def reached(self) -> tuple[Field, ...]:
        """The same fields, set to start from this fit."""
        images = self.basis.scattered(self.fit.solution.hidden)
        return tuple(
            replace(field, start=smoothed(image, 0.7 * at.stride) if at.stride > 1 else image)
            for field, at, image in zip(self.fields, self.basis.fields, images, strict=True)
        )

    @cached_property
    def balanced(self) -> tuple[Field, ...]:
        """With quanta moved towards the classic rule, -2 alpha S = G, field by field."""
        solution, split, fields = self.fit.solution, self.basis.split, []
        parts = map(split, (solution.problem.prior.model, solution.slope, solution.hidden))
        terms = zip(self.reached, self.images, self._good, *parts, strict=True)
        for field, image, good, model, slope, hidden in terms:
            structure = -2 * solution.alpha * Entropy(model).entropy(slope, hidden)
            quantum = field.quantum * np.clip((1 + structure) / (1 + good), 0.2, 5)
            fields.append(replace(field, quantum=min(quantum, image.sum() / (_FEWEST * good + 1))))
        return tuple(fields)

    def lesson(self) -> Lesson:
        """All that the next fit needs of this one, which is far smaller."""
        return Lesson(self.balanced, self.images, self.fit.seed)

    @property
    def _good(self) -> list[float]:
        if len(self.fields) == 1:
            return [self.fit.good.value]
        shares = self.basis.split(self.fit.system.good_shares(self.fit.seed))
        return [max(share.sum(), 0) for share in shares]


def fitted(view: View, fields: Sequence[Field], seed: int) -> Trial:
    """A rough fit, at the first field's alpha."""
    alpha = 1 / fields[0].quantum
    widths, gains = zip(*((f.width, f.quantum / fields[0].quantum) for f in fields), strict=True)
    problem = view.on_lattices(widths, gains)
    basis = problem.basis
    assert isinstance(basis, Lattices)

    def on_lattices(images: list[Array]) -> Array:
        terms = zip(basis.fields, basis.gains, images, strict=True)
        return np.concatenate([at.sampled(image).ravel() / gain for at, gain, image in terms])

    model = on_lattices([field.model for field in fields])
    hidden = np.maximum(on_lattices([field.start for field in fields]), 1e-4 * model)
    problem, multiplier = problem.with_model(model), np.zeros(view.likelihood.data.shape)
    start = Solution.guessed(problem, alpha, problem.prior.slope(hidden), multiplier, hidden)
    tolerance = _ROUGH + _ROUGH_A_DATUM * min(multiplier.size, model.size)
    return Trial(
        view, tuple(fields), basis, Fit(solve(problem, alpha, start, tolerance, slack=_SLACK), seed)
    )
