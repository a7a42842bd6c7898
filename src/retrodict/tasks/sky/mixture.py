"""Which components and derivatives the channels allow, and their spectral indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from .emission import EMISSIONS, Band, Emission

#: These share one spectrum, so only a prior can part them.
BLACKBODIES = "cmb", "kinetic_sz"
# By default, in order of need. The SZ effect is told from the CMB only above this many GHz.
_USUAL, _SZ_GHZ = ("cmb", "dust", "synchrotron", "free_free", "sz"), 120.0
# Component, index and order, in order of need.
DERIVATIVES = [("dust", "index", 1), ("synchrotron", "index", 1), ("dust", "index", 2)]
_STEP = 0.01
# How many of its prior's deviations an index's range spans.
_DEVIATIONS = 6


@dataclass(frozen=True)
class Mixture:
    bands: Sequence[Band]
    components: Mapping[str, Emission]
    derivatives: Sequence[tuple[str, str, int]] = ()

    @property
    def foregrounds(self) -> list[str]:
        """Their names, and then those of the derivatives."""
        own = [name for name in self.components if name not in BLACKBODIES]
        return own + [f"{name} {index}" + "'" * order for name, index, order in self.derivatives]

    @property
    def cmb(self) -> Array:
        return np.full(len(self.bands), float(any(name in self.components for name in BLACKBODIES)))

    @property
    def matrix(self) -> Array:
        """[channel, foreground]"""
        columns = [
            e.through(self.bands) for n, e in self.components.items() if n not in BLACKBODIES
        ]
        for name, index, order in self.derivatives:
            emission = self.components[name]
            values = emission.indices[index] + _STEP * (np.arange(order + 1) - order / 2)
            nearby = [emission.through(self.bands, **{index: value}) for value in values]
            columns.append(np.diff(nearby, order, axis=0)[0] / _STEP**order)
        return np.reshape(columns, (-1, len(self.bands))).T

    @property
    def free(self) -> list[tuple[str, str]]:
        return [(name, index) for name, one in self.components.items() for index in one.ranges]

    def with_indices(self, values: Array) -> Mixture:
        components = dict(self.components)
        for (name, index), value in zip(self.free, values, strict=True):
            indices = {**components[name].indices, index: float(value)}
            components[name] = replace(components[name], indices=indices)
        return replace(self, components=components)


def mixture_for(
    bands: Sequence[Band],
    components: Mapping[str, Emission] | None,
    *,
    derivatives: bool,
    polarised: bool,
) -> Mixture:
    centres = np.sort([band.centre for band in bands])
    room = 1 + int(np.sum(centres[1:] > 1.02 * centres[:-1]))
    is_low = centres[-1] < _SZ_GHZ
    if components is None:
        names = [
            n
            for n in _USUAL
            if (EMISSIONS[n].is_polarised or not polarised) and not (n == "sz" and is_low)
        ]
        names = sorted(names, key=lambda name: is_low and name == "dust")[:room]
        components = {name: EMISSIONS[name] for name in names}
    plain = Mixture(bands, components)
    # One frequency is kept spare. Without it nothing could show that the model is wrong.
    room -= len(plain.foregrounds) + int(plain.cmb[0]) + 1
    wanted = [
        one for one in DERIVATIVES if one[0] in components and one[1] in components[one[0]].ranges
    ]
    wanted = [one for one in wanted if derivatives and not (is_low and one[0] == "dust")]
    return replace(plain, derivatives=wanted[: max(room, 0)])


def with_fitted_indices(mixture: Mixture, gains: Array, signals: Array) -> Mixture:
    """Those that leave the least outside the model, and about which the sky's own scatter evenly.

    `gains` are [bin, channel]. `signals` [bin, channel, any] are roots of the white data's sums of
    squares, less the noise's.
    """
    from scipy.optimize import least_squares

    if not mixture.free or len(mixture.foregrounds) + mixture.cmb[0] >= len(mixture.bands):
        return mixture
    components, names = mixture.components, mixture.foregrounds
    start = np.array([components[name].indices[index] for name, index in mixture.free])
    low, high = np.transpose([components[name].ranges[index] for name, index in mixture.free])
    low, high = np.minimum(low, start - _STEP), np.maximum(high, start + _STEP)
    place = {
        one: index
        for index, one in enumerate(mixture.derivatives, len(names) - len(mixture.derivatives))
    }

    def misses(values: Array) -> Array:
        columns = mixture.with_indices(values).matrix
        white = gains[..., None] * (np.c_[columns, mixture.cmb] if mixture.cmb[0] else columns)
        lengths = np.linalg.norm(white, axis=1, keepdims=True)
        inverse = np.linalg.pinv(white / lengths, 1e-9) / lengths.mT
        amplitudes, terms = inverse @ signals, []
        # With an index off by d, a component of amplitude a gives its derivatives a d and a d² / 2.
        # So the first should not follow it, and the second should by half the first's own power.
        for (name, index, order), own in place.items():
            weight = 1 / np.sum(inverse[:, own] ** 2, axis=1, keepdims=True)
            base, slope = amplitudes[:, names.index(name)], amplitudes[:, place[name, index, 1]]
            overlap = np.sum(weight * (base * amplitudes[:, own] - (order - 1) * slope**2 / 2))
            terms.append(overlap / (np.sqrt(np.sum(weight * base**2)) or 1))
        outside = signals - white @ amplitudes
        return np.r_[outside.ravel(), terms, _DEVIATIONS * (values - start) / (high - low)]

    found = least_squares(
        misses, start, bounds=(low, high), x_scale=high - low, ftol=1e-6, diff_step=1e-5
    )
    # An index that runs to the end of its range stands in for something that the model lacks.
    is_stuck = np.minimum(found.x - low, high - found.x) < 1e-3 * (high - low)
    if not is_stuck.any():
        return mixture.with_indices(found.x)
    stuck = {one for one, is_one in zip(mixture.free, is_stuck, strict=True) if is_one}
    held = {
        name: replace(one, ranges={i: r for i, r in one.ranges.items() if (name, i) not in stuck})
        for name, one in components.items()
    }
    return with_fitted_indices(replace(mixture, components=held), gains, signals)
