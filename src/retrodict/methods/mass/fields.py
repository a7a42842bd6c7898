"""Maximum entropy on lattices of blobs, with the model of each field set by the evidence.

The convergence is background + L (h - m): a field adds nothing until the data ask, and can take
away no more than its model, as a void can lack no more than the mean density.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...inference import Fit
from ...operators import Lattices
from ...priors import Entropy
from ...solvers.nonlinear import NonlinearProblem, solve_nonlinear
from .spectrum import Spectrum
from .view import View

# The entropy's quantum, in errors of a blob. A larger one keeps more noise out of the map, but
# Laplace's method then understates the evidence, so that cannot choose it.
_QUANTUM = 2.0
_ROUNDS = 3
# In nats: the gaps at which fits stop while the models are learned, and at the end.
_ROUGH, _FINE = 1.0, 0.1
# Entropy reaches a peak from this share of the variance that a Gaussian prior would need.
_FIRST = 0.15
# Each round would otherwise go only part of the way.
_POWER = 1.5


@dataclass(frozen=True)
class Fields:
    """The hidden fields are in quanta, so alpha is 1."""

    basis: Lattices
    fit: Fit

    @property
    def widths(self) -> list[float]:
        return [field.width for field in self.basis.fields]

    @property
    def signal(self) -> Array:
        return self.fit.problem.signal(self.fit.solution.hidden)

    @property
    def hidden(self) -> Array:
        """[field, y, x]: the mass of each blob, spread evenly over the pixels nearest to it."""
        basis, images = self.basis, []
        parts = zip(basis.fields, basis.gains, basis.split(self.fit.solution.hidden), strict=True)
        for field, gain, part in parts:
            sides = zip(basis.output_shape, field.lines, strict=True)
            nearest = (abs(np.arange(n)[:, None] - line).argmin(axis=1) for n, line in sides)
            images.append(part[np.ix_(*nearest)] * gain / field.stride**2)
        return np.array(images)


def fit_fields(view: View, widths: Sequence[float], background: Array | None = None) -> Fields:
    background = np.zeros(view.shape) if background is None else background
    quanta = _QUANTUM * np.array([view.mass_error(width) for width in widths])
    basis = Lattices(view.shape, widths, quanta.tolist())
    unfitted = view.noise.data - view.response.value(background)
    variances, _ = Spectrum(view, unfitted).fit(widths)
    models = _FIRST * variances * (np.array([field.stride for field in basis.fields]) / quanta) ** 2

    def fitted(start: Array | None, tolerance: float) -> Fit:
        model = np.repeat(models, np.diff(basis.starts))
        prior = Entropy(model, basis, background - basis.apply(model))
        problem = NonlinearProblem(view.response, view.noise, prior, "iterative")
        # What the data have raised stays so, and the rest follows the new model.
        start = None if start is None else np.maximum(model + start, 0.1 * model)
        return Fit(solve_nonlinear(problem, 1.0, start, tolerance), view.seed)

    excess = None
    for _ in range(_ROUNDS):
        fit = fitted(excess, _ROUGH)
        excess = fit.solution.hidden - fit.problem.prior.model
        models = models * _evidence_factors(fit, basis)
    return Fields(basis, fitted(excess, _FINE))


def _evidence_factors(fit: Fit, basis: Lattices) -> Array:
    """The evidence is level in a field's model where 2 sum of (h - m - m p) is its share of G."""
    solution, model = fit.solution, fit.problem.prior.model
    structure = 2 * (solution.hidden - model * (1 + solution.slope))
    seen, good = (
        np.add.reduceat(values, basis.starts[:-1]).clip(0)
        for values in (structure, fit.system.good_shares(fit.seed))
    )
    return np.clip(((1 + seen) / (1 + good)) ** _POWER, 0.2, 5)
