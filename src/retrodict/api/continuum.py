"""From a decay's description, through maximum entropy, to a Distribution."""

from dataclasses import fields, replace

import numpy as np

from ..arrays import Array, one_blas_thread
from ..atoms.samples import Samples
from ..inference import Outcome
from ..inference.infer import overdispersion, scale_note
from ..likelihoods import PoissonNoise
from ..methods.continuum import continuum
from ..solvers import Traces
from ..tasks.background import rough_errors
from ..tasks.description import Columns, Description
from ..tasks.layout import Layout
from .assemble import assemble
from .atoms import Rival
from .distribution import Distribution
from .posterior import Posterior
from .sampling import summarised, with_intervals
from .sources import SavedSource

_DRAWS = 400
# A peak is listed if its amplitude is this many of its errors.
_CLEAR = 2.5


def distribution(described: Description, seed: int) -> Distribution:
    post, outcome = _fitted(described, seed)
    fit, residuals = described.compare(outcome.prediction)
    terms = np.reshape(outcome.choices.get("baseline", ()), (1, -1))
    parameters = {name: float(value[0]) for name, value in described.parameters(terms).items()}
    if post.detected:
        cells = np.column_stack([described.axes[0].centres, post.estimate])
        averages = described.averages(Samples.of([cells]))
        parameters |= {name: float(value[0]) for name, value in averages.items()}
    assert described.x is not None
    columns = _peaks(post, described)
    post = replace(
        post,
        data=described.data,
        residuals=residuals / outcome.noise_scale,
        outliers=described.outliers,
        missing=int(described.missing.sum()),
        noise_scale=described.noise_scale * outcome.noise_scale,
        choices={**outcome.choices, **described.choices, **parameters},
        notes=(*described.notes, *outcome.notes),
        metadata=described.metadata,
    )
    return Distribution(
        **{field.name: getattr(post, field.name) for field in fields(post)},
        axes=described.axes,
        x=described.x,
        x_label=described.x_label,
        fit=fit,
        _columns=columns,
    )


@one_blas_thread()
def rival(described: Description, seed: int) -> Rival:
    post, _ = _fitted(described, seed)
    return Rival(post.estimate, post.std(), post.log_evidence)


def _fitted(described: Description, seed: int) -> tuple[Posterior, Outcome]:
    model, axis = described.model, described.axes[0]
    assert model.footprints.basis is not None
    matrix = model.footprints.basis @ model.footprints.along(axis.uniform(axis.centres))
    terms = model.nuisance.terms.T.toarray() if len(model.nuisance.means) else None

    def fit(likelihood: PoissonNoise | None = None) -> Outcome:
        return continuum(
            matrix,
            likelihood or model.likelihood,
            nuisance=terms,
            nuisance_scale=model.nuisance.deviations,
            signed=model.signed,
            seed=seed,
        )

    outcome = fit()
    if isinstance(counts := model.likelihood, PoissonNoise) and (
        (scale := overdispersion(counts, outcome.prediction)) != 1
    ):
        outcome = replace(fit(counts.scaled(scale)), noise_scale=scale, notes=(scale_note(scale),))
    none = np.zeros(len(matrix), bool)
    post = assemble([outcome], Layout((axis.bins,)), model.likelihood.data, none, none)
    if described.sign < 0:
        good, evidence = Traces(post.good, 0.0), Traces(post.log_evidence, 0.0)
        source = SavedSource(good, evidence, post.std(), -post.samples(_DRAWS))
        post = replace(post, estimate=-post.estimate, _source=source)
    return post, outcome


def _peaks(post: Posterior, described: Description) -> Columns:
    """The stretches between the estimate's valleys."""
    axis, sizes, samples = described.axes[0], abs(post.estimate), post.samples(_DRAWS)
    valleys = 1 + np.flatnonzero((sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:]))
    names, found = list[str](), list[Array]()
    # Where the estimate is all but zero, so is its error.
    faintest = np.max(post.noise_scale) / np.linalg.norm(
        1 / rough_errors(described.model.likelihood)
    )
    for bins in np.split(np.arange(axis.bins), valleys):
        weights = abs(samples[:, bins]) + 1e-300
        rates = axis.shown(weights @ axis.uniform(axis.centres[bins]) / weights.sum(axis=1))
        drawn = {axis.name: rates, described.strength: samples[:, bins].sum(axis=1)}
        drawn |= described.derive(drawn)
        names, own = list(drawn), summarised(np.column_stack(list(drawn.values())))
        if post.detected and abs(own[0, 1]) > _CLEAR * max(own[1, 1], faintest):
            found.append(own)
    return with_intervals(names, found, {})
