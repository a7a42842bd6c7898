"""Joining the separations of temperature and polarisation into a `Sky`, on the user's pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..arrays import Array
from ..io.metadata import Metadata
from ..tasks.sky.observation import Channel
from ..tasks.sky.pixels import Pixels
from ..tasks.sky.records import Recovered, Separation, Settings, Spectra
from .sky import KINDS, Component, Sky


@dataclass(frozen=True)
class Part:
    """Temperature, or polarisation."""

    found: Separation
    #: The channels that it used, and in the user's layout the pixels that it did not.
    members: Sequence[int]
    mask: Array
    settings: Settings


@dataclass(frozen=True)
class _Fitted:
    parts: Sequence[Recovered]
    pixels: Pixels
    lmax: int
    draws: int = 32

    def estimate(self) -> Array:
        return self._joined(lambda part: part.estimate())

    def std(self) -> Array:
        return self._joined(lambda part: part.std())

    def sample(self, index: int) -> Array:
        return self._joined(lambda part: part.sample(index))

    def e_and_b(self) -> Array:
        scalar = self.pixels.harmonics(self.lmax)
        return self.pixels.outward(np.array([scalar.apply(one) for one in self.parts[1].modes]))

    def _joined(self, make: Callable[[Recovered], Array]) -> Array:
        return _stokes([self.pixels.outward(make(part)) for part in self.parts])


def assemble_sky(
    parts: Sequence[Part],
    channels: Sequence[Channel],
    pixels: Pixels,
    sources: Mapping[str, Array],
    choices: Mapping[str, Any],
    notes: Sequence[str],
    metadata: Metadata,
) -> Sky:
    first, own = parts[0], dict(choices)
    lmax, fwhm_out = own.pop("lmax"), own.pop("fwhm_out")
    measured = [cache(part.found.spectra) for part in parts]

    def spectra(kind: str) -> Spectra:
        if kind == "TT":
            return measured[0]()
        if len(parts) == 1:
            return Spectra(np.zeros(1, int), {})
        both, row = measured[1](), KINDS.index(kind) - 1
        return Spectra(both.edges, {pair: (p[row], e[row]) for pair, (p, e) in both.powers.items()})

    def residual(channel: int) -> Array:
        return _stokes(
            [
                np.where(part.mask, np.nan, pixels.outward(part.found.residual(place)))
                for part in parts
                if channel in part.members
                for place in [part.members.index(channel)]
            ]
        )

    components = {}
    for name, recovered in first.found.components.items():
        each = [part.found.components[name] for part in parts if name in part.found.components]
        maps = _Fitted(each, pixels, lmax)
        components[name] = Component(name, recovered.unit, len(each) > 1, pixels, maps, spectra)
    said, misfits = [*notes, *first.found.notes], np.full(len(channels), np.nan)
    own = dict(first.found.choices) | own
    for part in parts[1:]:
        misfits[part.members] = part.found.misfits
        said += [f"In polarisation: {note}" for note in part.found.notes if note not in said]
        own |= {f"polarised {k}": v for k, v in part.found.choices.items() if v != own.get(k)}
    own.pop("method", None)
    return Sky(
        method=first.found.choices.get("method", first.settings.method),
        converged=all(part.found.converged for part in parts),
        lmax=lmax,
        fwhm_out=fwhm_out,
        beam=first.settings.beam,
        frequencies=np.array([channel.frequency for channel in channels]),
        misfits=np.array(first.found.misfits),
        polarised_misfits=misfits,
        noise=np.array(first.found.noise),
        mask=first.mask.copy(),
        choices=own,
        notes=tuple(said),
        metadata=metadata,
        _pixels=pixels,
        _components=components,
        _residual=residual,
        _spectra=spectra,
        _sources=sources,
    )


def _stokes(maps: Sequence[Array]) -> Array:
    """From I alone, or from I and [Q, U]."""
    return maps[0] if len(maps) == 1 else np.concatenate([maps[0][None], maps[1]])
