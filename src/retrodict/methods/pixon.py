"""The fuzzy-pixon method: a positive pseudo-image, each pixel of it spread by a kernel of its own.

Fitting the pseudo-image alternates with widening each kernel as far as the data allow. A faint
entropy steadies that fit, in place of the early stop on which maximum likelihood would depend.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ..arrays import Array, beside, namespace, rfft, scipy_for
from ..inference import Fit, Outcome, infer
from ..inference.outcome import Choices
from ..likelihoods import PoissonNoise
from ..operators import Bank
from ..priors import Entropy
from ..solvers import Problem, Solution, solve
from .flux import with_flux_kept
from .glance import Glance
from .model import BroadModel
from .options import Options
from .smoothing import smoothed
from .study import Study
from .tuning import Tuning

#: Each shape, from the squared distance in units of the kernel's radius.
KERNELS: dict[str, Callable[[Array], Array]] = {
    "paraboloid": lambda square: (1 - square).clip(0),
    "gaussian": lambda square: np.exp(-3 * square),
    "tophat": lambda square: 1.0 * (square < 1),
}
_RATIO = 1.6
_MOST_RADII = 8
_ROUNDS = 3
# While the widths still change, a fit may be this many nats a datum from its optimum.
_ROUGH = 1 / 1000
_ROUND_EFFORT = 150
# A wider kernel may raise the local chi² by this, and by twice the freedom that it can give up.
_ALLOWANCE = 4.0
# The map of widths is smoothed over this many of the PSF's.
_SMOOTH = 0.8
# The first alpha and the least, against the one at which noise moves an element by its own size.
_FIRST, _LOOSEST = 0.6, 0.4


class _Pixons:
    """A fit in progress. A kernel's width is its `rung`, a real index into the ladder of radii."""

    def __init__(
        self,
        glance: Glance,
        shape: str,
        radii: Array,
        offset: float,
        alpha: float | None,
        options: Options,
    ) -> None:
        self.glance, self.radii, blur = glance, radii, glance.blur
        self._offset, self._options = offset, options
        lines = np.ix_(*(np.fft.fftfreq(n) * n for n in blur.grid))
        square = reduce(np.add, (beside(line**2, glance.image) for line in lines))
        kernels = [KERNELS[shape](square / radius**2) for radius in self.radii]
        #: The pixels in each kernel, counted at its peak's height.
        self.areas = np.array([float(kernel.sum()) for kernel in kernels])
        self._filters = np.stack([rfft(k / k.sum(), blur.ndim).real for k in kernels])
        self._identity = blur.input_filter(np.ones_like(self._filters[0]), keeps_sign=True)
        self.broad = broad = BroadModel(glance, offset, glance.psf_widths, positive=True)
        self.rungs = namespace(square).zeros(blur.input_shape)
        self.solution = self.fitted(alpha or min(_FIRST * broad.natural, broad.stiffest), None)
        self._narrowest = self._squares(self.solution.prediction)

    def widen(self, alpha: float, density: float) -> None:
        self._options.progress("Widening the pixons")
        self.rungs = self._widened(density)
        self.solution = self.fitted(alpha, self.solution)

    def fitted(self, alpha: float, last: Solution | None, *, rough: bool = True) -> Solution:
        glance, options, rungs = self.glance, self._options, self.rungs
        first, end = int(rungs.min()), int(np.ceil(rungs.max())) + 1
        shares = [(1 - abs(rungs - k)).clip(0) for k in range(first, end)]
        filters = self._filters[first:end]
        basis = Bank(self._identity, filters, shares, keeps_sign=True, is_shared=True)
        given = options.model
        model = self.broad.at(alpha) if given is None else glance.blur.extend(given)
        effort = _ROUND_EFFORT if rough else options.max_iterations
        prior = Entropy(model, basis, self._offset)
        problem = Problem(glance.response, glance.likelihood, prior, glance.solver, effort)
        return solve(problem, alpha, last, _ROUGH * glance.likelihood.count if rough else None)

    def _widened(self, density: float) -> Array:
        """Each pixel climbs until the data round it fit too much worse than the narrowest did."""
        glance, solution, offset, before = self.glance, self.solution, self._offset, self._narrowest

        def objection(prediction: Array, radius: float) -> Array:
            widths = np.hypot(glance.psf_widths, radius / 2.5)
            area = float(np.prod(np.minimum(np.sqrt(2 * np.pi) * widths, glance.blur.field)))
            rise = area * smoothed(self._squares(prediction) - before, widths)
            return rise / (_ALLOWANCE + 2 * area * density)

        rungs = self.rungs[glance.blur.inside].copy()
        last = objection(solution.prediction, self.radii[0])
        # Where the last step proved too long, part of it is taken back.
        is_open = last < 1
        rungs -= 0.5 * (last > 1.5)
        for rung in range(1, len(self.radii)):
            signal = (
                self._identity.with_transfer(self._filters[rung]).apply(solution.hidden) + offset
            )
            now = objection(glance.response.apply(signal), self.radii[rung])
            # Between two rungs the objection is taken to grow linearly.
            share = ((1 - last) / np.maximum(now - last, 1e-9)).clip(0, 1)
            climbs = is_open & (rungs < rung)
            rungs += climbs * share * (rung - rungs)
            is_open &= ~climbs | (now < 1)
            last = np.where(climbs, now, last)
        # A step in width would show as a seam.
        smooth = smoothed(rungs, _SMOOTH * glance.psf_widths).clip(0, len(self.radii) - 1)
        return glance.blur.extend(smooth)

    def _squares(self, prediction: Array) -> Array:
        glance = self.glance
        residual = glance.as_blurred(glance.likelihood.observed() - prediction)
        return (residual**2 * glance.blurred_weight).reshape(-1, *glance.image.shape).sum(axis=0)


@dataclass(frozen=True)
class Pixon(Tuning):
    kernel: str
    radii: Array
    offset: float
    #: Good measurements a pixel, under the narrowest kernel.
    density: float
    #: That of each round, and last that of the final fit.
    alphas: tuple[float, ...]

    def fit(self, glance: Glance, options: Options) -> Outcome:
        pixons, alpha = self.start, self.alphas[-1]
        if pixons is None:
            pixons = _Pixons(glance, self.kernel, self.radii, self.offset, self.alphas[0], options)
            for earlier in self.alphas[:-1]:
                pixons.widen(earlier, self.density)

        options.progress("Solving")
        solution = pixons.fitted(alpha, pixons.solution, rough=False)
        if solution.converged:
            solution = with_flux_kept(solution, glance)
        outcome = Outcome(Fit(solution, options.seed), "pixon", "classic")
        if options.alpha not in ("auto", alpha):
            outcome = infer(solution.problem, options.alpha, options.seed, guess=alpha)

        frame = solution.problem.frame
        areas = _on_ladder(pixons.areas, pixons.rungs[frame])
        counts = outcome.fit.solution.hidden[frame] * _counts_for_unit_flux(glance)
        choices: Choices = {
            "prior": "pixons",
            "kernel": self.kernel,
            "width": float(self.radii[0]),
            "offset": self.offset,
            "degrees of freedom": float(np.sum(1 / areas)),
            "log prior": log_arrangements(counts, areas),
        }
        return replace(
            outcome,
            method="pixon",
            choices=choices,
            notes=(*outcome.notes, "The errors are conditional on the map of pixon widths."),
            widths=_on_ladder(self.radii, pixons.rungs),
            least_variance=1 / glance.typical_weight,
        )


def pixon(study: Study) -> Pixon:
    glance, options, offset = study.patches.glance, study.options, study.bound.base
    kernel, start = options.kernel or "paraboloid", max(options.width or 0, 1.0)
    widest = min(16 * float(glance.psf_widths.max()), max(study.whole.blur.field) / 4)
    top = max(widest, 2 * start)
    count = min(_MOST_RADII, 2 + int(np.log(top / start) / np.log(_RATIO)))
    pixons = _Pixons(glance, kernel, np.geomspace(start, top, count), offset, None, options)
    broad, alphas = pixons.broad, [pixons.solution.alpha]
    least = min(_LOOSEST * broad.natural, broad.stiffest)
    density = Fit(pixons.solution, options.seed).good.value / glance.image.size
    for _ in range(_ROUNDS):
        pixons.widen(alpha := alphas[-1], density)
        good = Fit(pixons.solution, options.seed).good.value
        balance = np.clip((good + 1) / (1 - 2 * alpha * pixons.solution.entropy), 1 / 3, 3)
        alphas.append(float(np.clip(alpha * balance, least, broad.stiffest)))
    return Pixon(kernel, pixons.radii, offset, density, tuple(alphas), start=pixons)


def _on_ladder(values: Array, rungs: Array) -> Array:
    """CuPy interpolates only at contiguous points."""
    return np.exp(np.interp(rungs.copy(), *beside([np.arange(len(values)), np.log(values)], rungs)))


def log_arrangements(counts: Array, areas: Array) -> float:
    """ln N! / (n^N prod N_i!), where each pixel is 1 / area of a pixon that is as bright as it."""
    gammaln = scipy_for(counts, "special").gammaln
    total, cells = counts.sum(), np.sum(1 / areas)
    return float(
        gammaln(total + 1) - total * np.log(cells) - np.sum(gammaln(areas * counts + 1) / areas)
    )


def _counts_for_unit_flux(glance: Glance) -> float:
    """Real counts if there are any; otherwise one count is a pixel's noise."""
    likelihood = glance.likelihood
    if isinstance(likelihood, PoissonNoise):
        seen = glance.response.adjoint(likelihood.exposure)[glance.response.frame]
        return float(np.median(seen))
    return glance.typical_weight**0.5
