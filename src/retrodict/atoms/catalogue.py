"""From the components of many samples, which carry no labels, to one list."""

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array
from .chain import MEAN_AMPLITUDE, SCALE
from .compiled import AMPLITUDE
from .distinct import distil
from .ensemble import on_cores
from .sampler import Run
from .samples import Samples

# In resolutions: a component farther than this from an entry is not that entry.
_REACH = 1.0
# An entry is founded on at least this share of the samples.
_RAREST = 0.02
# The distance that a factor e in amplitude counts as, lest a faint satellite take a line's place.
_PER_E_FOLD = 0.2


def components_of(run: Run, seed: int) -> Samples:
    """Each sample's distinct components, in the compiled code's form."""
    target, hyper = run.target, run.hyper
    parts = np.array_split(np.arange(len(run.samples)), 16)

    def part(job: tuple[Array, np.random.Generator]) -> list[Array]:
        indices, rng = job
        own = Samples.of([run.samples[index] for index in indices])
        weight, amplitude = (
            1 / hyper[SCALE] ** 2,
            float(abs(own.atoms[:, AMPLITUDE]).max(initial=hyper[MEAN_AMPLITUDE])),
        )
        return distil(
            *(target.table, target.data, run.rules.signed, weight, amplitude),
            *(own.atoms, own.starts, run.nuisance[indices], rng),
        )

    parts = [indices for indices in parts if len(indices)]
    jobs = zip(parts, np.random.default_rng([seed, 2]).spawn(len(parts)), strict=True)
    return Samples.of([one for found in on_cores(part, jobs) for one in found])


def entries_of(components: Samples, resolution: Array) -> list[Array]:
    """For as many entries as is most probable, the rows of `components.atoms` that are each."""
    number = int(np.bincount(components.counts).argmax())
    if not number:
        return []
    positions, amplitudes = components.atoms[:, :AMPLITUDE], components.atoms[:, AMPLITUDE]
    sizes = _PER_E_FOLD * np.log(abs(amplitudes))
    points = np.column_stack([positions / resolution, sizes, np.sign(amplitudes)])
    owners = components.owners
    centres = points[owners == np.flatnonzero(components.counts == number)[-1]]
    least = max(_RAREST * len(components.counts), 1)
    for _ in range(4):
        labels = _matched(points, owners, centres)
        members = np.bincount(labels + 1, minlength=len(centres) + 1)[1:]
        sums = [np.bincount(labels + 1, along, len(centres) + 1)[1:] for along in points.T]
        centres = (np.column_stack(sums) / members.clip(1)[:, None])[members > 0]
        centres = np.concatenate([centres, _crowds(points[labels < 0], least)])
    labels = _matched(points, owners, centres)
    order = np.argsort(labels, kind="stable")
    entries = np.split(order, np.searchsorted(labels[order], np.arange(len(centres))))[1:]
    return [entry for entry in sorted(entries, key=len, reverse=True)[:number] if len(entry)]


def _matched(points: Array, owners: Array, centres: Array) -> Array:
    """Each point's centre, or -1. Within a sample the closest pairs go first, one to one."""
    distances, nearest = KDTree(centres).query(points, [1, 2, 3], distance_upper_bound=_REACH)
    point, choice = np.nonzero(np.isfinite(distances))
    order = np.argsort(distances[point, choice])
    point, centre = point[order], nearest[point, choice][order]
    labels = np.full(len(points), -1)
    while len(point):
        places = owners[point] * len(centres) + centre
        by_point, by_place = (np.unique(keys, return_index=True)[1] for keys in (point, places))
        settled = np.intersect1d(by_point, by_place, assume_unique=True)
        labels[point[settled]] = centre[settled]
        is_open = (labels[point] < 0) & ~np.isin(places, places[settled])
        point, centre = point[is_open], centre[is_open]
    return labels


def _crowds(points: Array, least: float) -> Array:
    """The densest places among points that have no centre yet."""
    tree, chosen = KDTree(points), []
    sizes = tree.query_ball_point(points, _REACH / 2, return_length=True)
    for index in np.argsort(-sizes, kind="stable"):
        if sizes[index] >= least:
            chosen.append(index)
            sizes[tree.query_ball_point(points[index], _REACH)] = 0
    return points[chosen]
