"""The components' power spectra, free of noise, beams and the mask."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from ...arrays import Array
from ...methods.sky.bands import by_multipole
from .fit import GlobalFit
from .mixture import BLACKBODIES, Mixture
from .records import Channels, Spectra

# Simulations go on until they have held this many modes, or number the second.
_MODES, _MOST = 1_000_000, 8


def spectra_of(
    channels: Channels,
    mixture: Mixture,
    fits: list[GlobalFit],
    fill: Callable[[Array], Array],
    seen: float,
    seed: int,
) -> Spectra:
    spans = [one.binned.span for one in fits[0].bins]
    #: [part, bin, power or error, component, component]
    found = np.array([[one.powers.unbiased() for one in fit.bins] for fit in fits])
    if seen < 1:
        found *= (seen / _kept(channels, fits, fill, seed).clip(seen / 2))[..., None, None, None]
    rows = dict.fromkeys([n for n in BLACKBODIES if n in mixture.components][:1], 0)
    rows |= {name: row for row, name in enumerate(mixture.foregrounds, start=1)}
    names = [name for name in mixture.components if name in rows]
    shown = found if channels.harmonics.spin else found[0]
    powers = {
        (a, b): (shown[..., 0, rows[a], rows[b]], shown[..., 1, rows[a], rows[b]])
        for a, b in combinations_with_replacement(names, 2)
    }
    return Spectra(np.array([*(span.first for span in spans), spans[-1].multipoles.stop]), powers)


def _kept(
    channels: Channels, fits: list[GlobalFit], fill: Callable[[Array], Array], seed: int
) -> Array:
    """[part, bin]: the share of the first component's power that masking and filling leave."""
    harmonics, rng = channels.harmonics, np.random.default_rng(seed)
    spans = [one.binned.span for one in fits[0].bins]
    roots = np.array([by_multipole(spans, [b.cautious[0, 0] for b in fit.bins]) for fit in fits])
    roots = harmonics.each_mode(roots * channels.beams.max(axis=0))
    squares = np.zeros((2, *roots.shape))
    for _ in range(min(_MODES // roots.size + 1, _MOST)):
        modes = roots * rng.standard_normal(roots.shape)
        filled = harmonics.analyse(fill(harmonics.apply(modes.reshape(harmonics.input_shape))))
        squares += np.square([modes, np.atleast_2d(filled)])
    before, after = np.add.reduceat(squares, [span.modes.start for span in spans], axis=-1)
    return np.asarray(after / before.clip(1e-300))
