"""A point source's fluxes in all channels together.

Each channel's own flux includes the CMB and the dust behind the source. Subtracting that would
leave a hole in them. But their errors go together from channel to channel, and a source's spectrum
is smooth and unlike the CMB's, so a prior on it parts them.
"""

import numpy as np

from ...arrays import Array
from .emission import EMISSIONS
from .units import slope

# The flux of a radio source goes as one of these powers of frequency.
_RADIO = np.linspace(-1.5, 0.75, 10)
# A dusty source has one of these indices and temperatures.
_DUSTY = [(index, kelvin) for index in (1.2, 1.6, 2.0) for kelvin in (8, 14, 20, 35)]
# How far a spectrum strays from those: in its index; smoothly, over this range of log frequency;
# and in each channel alone, as sources vary and beams are not exact.
_TILT, _BEND, _RANGE, _SCATTER = 0.3, 0.3, 1.5, 0.02
# A channel that strays by more errors than this speaks for itself.
_STRAY = 3.0


def joint_fluxes(single: Array, covariances: Array, ghz: Array) -> tuple[Array, Array, Array]:
    """From [source, channel] and their noise: fluxes, errors, and which are radio sources."""
    shapes = np.array(
        [ghz**power / slope(ghz) for power in _RADIO]
        + [EMISSIONS["dust"].law(ghz, index=index, temperature=kelvin) for index, kelvin in _DUSTY]
    )
    # In units of each channel's error, since they differ by many orders of magnitude.
    scale = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)) + 1e-7 * abs(single)
    unit, values = np.eye(len(ghz)), single / scale
    noise = covariances / scale[:, None] / scale[..., None] + 1e-6 * unit
    white = shapes / scale[:, None]
    weights = np.linalg.solve(noise + unit * (_SCATTER * values[:, None]) ** 2, white.mT).mT
    overlaps, norms = np.vecdot(weights, values[:, None]), np.vecdot(weights, white)
    each, best = np.arange(len(single)), np.argmax(overlaps / np.sqrt(norms), axis=1)
    model = white[each, best] * (overlaps / norms)[each, best, None]

    apart = np.log(ghz / ghz[:, None]) / _RANGE
    kernel = 1 + _BEND**2 * np.exp(-(apart**2) / 2) + _SCATTER**2 * unit
    tilts = _TILT * np.log(ghz / ghz[abs(model).argmax(axis=1), None])
    kernel = kernel + tilts[:, None] * tilts[..., None]
    strays = ((values - model) ** 2 - _STRAY**2 - (_BEND * model) ** 2).clip(0)
    prior = kernel * model[:, None] * model[..., None] + unit * strays[:, None]
    gain = np.linalg.solve(prior + noise, prior).mT
    fluxes = model + (gain @ (values - model)[..., None])[..., 0]
    variances = np.diagonal(gain @ noise, axis1=1, axis2=2)
    return fluxes * scale, np.sqrt(variances.clip(0)) * scale, best < len(_RADIO)
