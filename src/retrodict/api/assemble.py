"""From the outcomes of one or more fits to a Posterior."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Array, beside, to_device
from ..inference import Outcome
from ..operators import Parts
from ..tasks.layout import Layout
from .posterior import Posterior
from .result import warn_unconverged
from .sources import LiveSource


def assemble(
    outcomes: Sequence[Outcome],
    layout: Layout,
    data: Array,
    missing: Array,
    outliers: Array,
    notes: Sequence[str] = (),
    *,
    is_paired: bool = False,
    device: str = "cpu",
) -> Posterior:
    """The result's arrays lie on `device`, wherever the fits' do."""
    source = LiveSource(outcomes, layout, is_paired=is_paired)
    solutions = [outcome.fit.solution for outcome in outcomes]
    members = [solution for outcome in outcomes for _, solution in outcome.solutions]
    converged, gap = all(s.converged for s in members), sum(s.gap for s in members)
    if not converged:
        warn_unconverged(f"The fit did not converge: it may be {gap:.3g} nats from the optimum.")
    placed = partial(to_device, device=device)
    residuals = placed(source.joined([_residuals(outcome) for outcome in outcomes]))
    estimate = source.shown([outcome.signal for outcome in outcomes]).copy()
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.choices)
    leading = next((outcome for outcome in outcomes if outcome.detected), outcomes[0])
    widths = None if leading.widths is None else source.shown(_widths(outcomes)).real.copy()
    return Posterior(
        estimate=placed(estimate),
        data=_without(placed(data), missing),
        residuals=_without(residuals, missing | outliers),
        outliers=placed(outliers),
        hidden=placed(source.joined(_hidden(outcomes))),
        widths=None if widths is None else placed(widths),
        method=leading.method,
        alpha=_each([float(solution.alpha) for solution in solutions]),
        rule=leading.rule,
        path=outcomes[0].path,
        chi2=sum(outcome.chi2 for outcome in outcomes),
        entropy=sum(solution.entropy for solution in solutions),
        count=sum(solution.problem.likelihood.count for solution in solutions),
        missing=int(missing.sum()),
        noise_scale=_each([float(outcome.noise_scale) for outcome in outcomes]),
        converged=converged,
        gap=gap,
        detected=leading.detected,
        choices={name: common([o.choices.get(name) for o in outcomes]) for name in names},
        notes=tuple(dict.fromkeys([*notes, *(note for o in outcomes for note in o.notes)])),
        seed=int(leading.fit.seed),
        channel_axes=layout.channel_axes,
        _source=source,
    )


def _without(values: Array, gaps: Array) -> Array:
    if not gaps.any():
        return values
    return np.where(beside(gaps, values), np.nan, values)


def _residuals(outcome: Outcome) -> Array:
    problem = outcome.fit.problem
    residuals = problem.likelihood.residuals(outcome.prediction)
    whole = Parts.join(residuals) if problem.has_complex_data else residuals
    return whole.reshape(problem.data_shape)


def _hidden(outcomes: Sequence[Outcome]) -> list[Array]:
    """Where channels differ in their number of hidden fields, those that have fewer get zeros."""
    fields = []
    for outcome in outcomes:
        problem, hidden = outcome.fit.problem, outcome.hidden.astype(float, copy=False)
        fields.append(problem.rotation.apply(Parts.join(hidden) if problem.is_complex else hidden))
    if len({one.shape for one in fields}) == 1:
        return fields
    stacks = [one.reshape(-1, *outcomes[0].signal.shape) for one in fields]
    most = max(map(len, stacks))
    return [np.pad(one, [(0, most - len(one))] + [(0, 0)] * (one.ndim - 1)) for one in stacks]


def _widths(outcomes: Sequence[Outcome]) -> list[Array]:
    """A channel in which nothing was detected has none."""
    return [np.full_like(o.signal, np.nan) if o.widths is None else o.widths for o in outcomes]


def _each(values: list[float]) -> float | tuple[float, ...]:
    return values[0] if len(values) == 1 else tuple(values)


def common(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else tuple(values)
