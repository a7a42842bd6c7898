"""From a task's description, through the sampler, to an Atoms result."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Array
from ..atoms.catalogue import components_of, entries_of
from ..atoms.chain import EXCESS, FLUX, MEAN_AMPLITUDE, MEAN_NUMBER, MISFIT, NUMBER, SCALE
from ..atoms.evidence import evidence
from ..atoms.sampler import Run, sample
from ..atoms.samples import Samples
from ..io.coordinates import world_columns
from ..report.summary import disagreement
from ..tasks.description import Columns, Description
from .atoms import Atoms, Later, Rival
from .result import warn_unconverged

SAMPLING = "Sampling (the first run ever compiles for a minute)"
_INTERVAL = (0.15866, 0.5, 0.84134)


def sampled(
    described: Description,
    seed: int,
    chains: int | None,
    draws: int | None,
    rival: Callable[[], Rival] | None = None,
) -> Atoms:
    run = sample(described.model, seed, chains, draws)
    if not run.converged:
        warn_unconverged(disagreement(run.rhat, run.effective))
    components, hyper = components_of(run, seed), run.hyper
    fit, residuals = described.compare(run.prediction)
    scale, choices = float(run.unit * hyper[SCALE]), dict(described.choices)
    if choices["noise"] == "poisson":
        choices["pearson chi2"] = float(np.nanmean(residuals**2))
    parameters = described.parameters(run.model.nuisance.values(run.nuisance))
    samples = _shown(Samples.of(run.samples), run, described)
    parameters |= described.averages(samples)
    columns, draws_by_chain = _listed(components, run, described)
    return Atoms(
        kind=described.kind,
        axes=described.axes,
        strength=described.strength,
        trace=run.trace[..., NUMBER].astype(int),
        component_counts=components.counts,
        data=described.data,
        x=described.x,
        x_label=described.x_label,
        fit=fit,
        residuals=residuals / scale,
        outliers=described.outliers,
        chi2=run.chi2,
        count=run.model.likelihood.count,
        missing=int(described.missing.sum()),
        noise_scale=described.noise_scale * scale,
        mean_atoms=float(hyper[MEAN_NUMBER]),
        mean_amplitude=float(hyper[MEAN_AMPLITUDE]),
        converged=run.converged,
        rhat=run.rhat,
        effective_samples=run.effective,
        parameters={
            name: tuple(summarised(values)[:2].tolist()) for name, values in parameters.items()
        },
        choices=choices | {"chains": len(run.chains)},
        notes=(*described.notes, *run.notes),
        seed=seed,
        metadata=described.metadata,
        psf=described.psf,
        _traces=_traces(run, described),
        _columns=columns,
        _draws=draws_by_chain,
        _samples=samples,
        _evidence=Later(partial(evidence, run, seed)),
        _rival=Later(rival),
    )


def _traces(run: Run, described: Description) -> Columns:
    """Those that were held fixed are left out."""
    trace = np.moveaxis(run.trace, -1, 0)
    free = {
        "mean_atoms": trace[MEAN_NUMBER],
        "mean_amplitude": trace[MEAN_AMPLITUDE],
        "noise_scale": described.noise_scale * run.unit * trace[SCALE],
    }
    traces = {
        "total": trace[FLUX].copy(),
        "misfit": (trace[MISFIT] + trace[EXCESS]) / trace[SCALE] ** 2,
    }
    return traces | {name: values.copy() for name, values in free.items() if np.ptp(values)}


def _shown(samples: Samples, run: Run, described: Description) -> Samples:
    """In the user's coordinates."""
    footprints, first = run.model.footprints, run.target.table.first_axis
    uniform = footprints.bounds[:, 0] + samples.atoms[:, first:-1] * footprints.cell
    positions = (axis.shown(along) for axis, along in zip(described.axes, uniform.T, strict=True))
    return Samples(
        np.column_stack([*positions, described.sign * samples.atoms[:, -1]]), samples.counts
    )


def _listed(components: Samples, run: Run, described: Description) -> tuple[Columns, Array]:
    """The table, and the draws of each column that has an error."""
    entries = entries_of(components, np.array(run.target.table.resolution))
    names = [*(axis.name for axis in described.axes), described.strength]
    drawn = dict(zip(names, _shown(components, run, described).atoms.T, strict=True))
    drawn |= described.derive(drawn)
    stacked = np.column_stack(list(drawn.values()))
    found = [summarised(stacked[entry]) for entry in entries]
    positions = np.reshape([one[0, : len(described.axes)] for one in found], (-1, len(names) - 1))
    others = world_columns(described.metadata, positions)
    others["probability"] = np.array([len(entry) for entry in entries]) / len(components.counts)
    columns = with_intervals(list(drawn), found, others)
    order = np.argsort(columns[names[0]] if len(described.axes) == 1 else -abs(columns[names[-1]]))
    draws, owners = (
        np.full((len(drawn), len(components.counts), len(entries)), np.nan),
        components.owners,
    )
    for row, index in enumerate(order):
        draws[:, owners[entries[index]], row] = stacked[entries[index]].T
    return {name: column[order] for name, column in columns.items()}, draws[:, run.by_chain]


def with_intervals(names: list[str], rows: list[Array], others: Columns) -> Columns:
    """The columns of a table whose rows were `summarised`, with `others` after the medians."""
    found = np.reshape(rows, (-1, 4, len(names))).T
    columns = {name: own[0] for name, own in zip(names, found, strict=True)} | others
    for name, own in zip(names, found, strict=True):
        columns |= {
            f"{name}_{n}": v for n, v in zip(("error", "low", "high"), own[1:], strict=True)
        }
    return columns


def summarised(values: Array) -> Array:
    """Along the first axis: the median, half the interval, and its two ends."""
    low, median, high = np.quantile(values, _INTERVAL, axis=0)
    return np.array([median, (high - low) / 2, low, high])
