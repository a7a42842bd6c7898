"""The components' covariance, learned from that of white data.

The foregrounds' is learned only from the combinations of channels that hold no CMB. Their chance
likeness to the CMB then cannot bias it, as it does a blind minimum-variance map.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from ...arrays import Array
from ...solvers.blocks import Block

# Directions of the mixing matrix under this share of the strongest, once its columns are of one
# length, are taken as unseen.
_UNSEEN = 1e-7
# In standard deviations: over the whole sky, and in one of its many parts.
_CHANCE, _LOCAL_CHANCE = 3.5, 6.0
# A foreground of this many times the noise's power cannot be an error in the noise.
_PLAIN = 10.0
# The power that a direction of no plain excess is taken to hide, against the scatter of chance.
_HIDDEN = 0.05
_ROUNDS = 8
# Noise's largest eigenvalue passes Marchenko and Pastur's edge by this only once in thousands.
_MARGIN = 2.0


def excess(covariance: Array, count: float | Array) -> tuple[Array, Array]:
    """The eigenvalues less the unit noise, where chance could not give them; and their axes."""
    values, axes = np.linalg.eigh(covariance)
    edge = (1 + (covariance.shape[-1] ** 0.5 + _MARGIN) / np.sqrt(count)[..., None]) ** 2
    return np.where(values > edge, values - 1, 0), axes


class Mixing:
    """White data = cmb c + foregrounds f + noise. `cmb` is all zeros if there is none."""

    def __init__(self, cmb: Array, foregrounds: Array) -> None:
        self.cmb, self.foregrounds = cmb, foregrounds
        #: The CMB's signal-to-noise ratio in the best map of it, for a unit of variance.
        self.gain = float(np.linalg.norm(cmb))
        self.towards_cmb = cmb / (self.gain or 1)
        lengths = np.linalg.norm(foregrounds, axis=0).clip(1e-300)
        #: [channel, direction]: orthonormal, and blind to the CMB.
        self.directions = np.linalg.svd(cmb[:, None]).U[:, int(self.gain > 0) :]
        #: [direction, foreground]
        self.seen = self.directions.T @ foregrounds
        left, singular, right = np.linalg.svd(self.seen / lengths, full_matrices=False)
        is_seen = singular > _UNSEEN
        inverse = right[is_seen].T / singular[is_seen] / lengths[:, None]
        #: [foreground, direction]: the amplitudes that best give a unit along each direction.
        self.amplitudes = inverse @ left[:, is_seen].T

    def turned(self, axes: Array) -> Mixing:
        """With these combinations of its directions in their place."""
        other = copy(self)
        other.directions, other.seen = self.directions @ axes, axes.T @ self.seen
        other.amplitudes = self.amplitudes @ axes
        return other

    def explained(self, axes: Array, count: float) -> tuple[Array, Array]:
        """The foregrounds' amplitudes that give each of these columns, and a root of their errors.

        An axis of so many modes is known only to its scatter, which similar spectra would magnify
        into large amplitudes of opposite sign. So each foreground has a size, set by evidence.
        """
        found, scatter = self.amplitudes @ axes, np.sqrt(2 / count)
        sizes, errors = np.linalg.norm(found, axis=1), np.zeros((len(found), 0))
        for _ in range(_ROUNDS * bool(found.size)):
            block = Block(self.seen * sizes / scatter)
            white = block.wiener @ axes / scatter
            found, errors = sizes[:, None] * white, sizes[:, None] * block.error_root
            good = np.vecdot(block.wiener, block.forward.T).clip(1e-12)
            sizes = sizes * np.sqrt(np.mean(white**2, axis=1) / good)
        return found, errors


class Subtraction:
    """The foregrounds in the best map of the CMB, from the directions that are blind to it."""

    def __init__(self, mixing: Mixing, covariance: Array, count: float) -> None:
        values, axes = excess(covariance, count)
        #: The foregrounds' power along each of the `axes` that show any, against the noise's.
        self.values, self.axes, self._count = values[values > 0], axes[:, values > 0], count
        #: A root of their covariance.
        self.root, errors = mixing.explained(self.axes * np.sqrt(self.values), count)
        in_best = mixing.towards_cmb @ mixing.foregrounds
        leak, totals = in_best @ self.root, 1 + self.values
        #: On the directions.
        self.weights = self.axes @ (leak * np.sqrt(self.values) / totals)
        #: Of the cleaned map's error.
        self.variance = float(
            1 + leak**2 @ (1 / totals) + len(leak) * np.sum((in_best @ errors) ** 2)
        )

    def missed(self, following: Array, power: float, independence: float) -> Array:
        """Further weights, for a cleaned map of this `power` and covariance with the directions.

        Where the spectra are wrong it still follows a foreground, far beyond any chance likeness.
        """
        totals, along = 1 + self.values, following @ self.axes
        explained = along**2 / totals * (self.values > _PLAIN)
        chance = _LOCAL_CHANCE**2 * max(power - explained.sum(), 1) / (self._count * independence)
        return np.asarray(self.axes @ (along / totals * (explained > chance)))


class Powers:
    """For the modes of one bin, whose white data have this covariance."""

    def __init__(self, mixing: Mixing, covariance: Array, count: float) -> None:
        self.mixing, self.covariance, self.count = mixing, covariance, count
        directions, gain = mixing.directions, mixing.gain or np.inf
        found = Subtraction(mixing, directions.T @ covariance @ directions, count)
        #: A root of the foregrounds' covariance.
        self.root = found.root
        plain = found.axes[:, found.values > _PLAIN]
        #: [foreground, channel]: weights that give what is far above the noise of each.
        self.estimators = mixing.amplitudes @ plain @ plain.T @ directions.T
        #: Weights that keep the CMB whole, and take off the foregrounds' best estimate.
        self.cleaning = (mixing.towards_cmb - directions @ found.weights) / gain
        #: What that map holds besides the CMB.
        self.cmb_noise = found.variance / gain**2
        self.cmb = float(self.cleaning @ covariance @ self.cleaning - self.cmb_noise)

    @property
    def hidden_cmb(self) -> float:
        """A power that the noise could hide."""
        return float(self.cmb_noise * np.sqrt(2 / self.count))

    @property
    def hidden_root(self) -> Array:
        """A root of the foregrounds' power that the noise could hide."""
        floor = _HIDDEN * np.sqrt(len(self.covariance) / self.count)
        return np.asarray(np.sqrt(floor) * self.mixing.amplitudes)

    def unbiased(self) -> tuple[Array, Array]:
        """The covariance of the CMB and the foregrounds, less the noise's; and its errors."""
        rows = np.vstack([self.cleaning, self.mixing.amplitudes @ self.mixing.directions.T])
        total = rows @ self.covariance @ rows.T
        power = total - rows @ rows.T
        left = self.cleaning @ self.mixing.foregrounds @ self.root
        power[0, 1:] = power[1:, 0] = power[0, 1:] - self.root @ left
        power[0, 0] = self.cmb
        return power, np.sqrt((np.outer(*[total.diagonal()] * 2) + total**2) / self.count)


def cmb_like_parts(bins: Sequence[tuple[Powers, float]]) -> Array:
    """How much of the CMB's spectrum each foreground's has, beyond what the model gives it.

    No combination that is blind to the CMB can see that. It shows as a cleaned map that follows the
    foregrounds in every bin, and is believed only beyond any chance likeness. Each bin comes with
    the share of its modes that are independent.
    """
    normal, pull = 0.0, 0.0
    for one, independence in bins:
        weight = independence * one.count / max(one.cmb + one.cmb_noise, one.cmb_noise, 1e-300)
        spread = one.estimators @ one.covariance
        normal, pull = (
            normal + weight * spread @ one.estimators.T,
            pull + weight * spread @ one.cleaning,
        )
    # Foreground by foreground, the most suspect first, each apart from those already taken.
    size = np.sqrt(np.diagonal(normal)).clip(1e-100)
    normal, pull, taken = normal / np.outer(size, size), pull / size, list[int]()
    parts = np.zeros(len(size))
    for _ in size:
        follows = np.linalg.solve(normal[np.ix_(taken, taken)], normal[taken])
        left = 1 - np.sum(normal[taken] * follows, axis=0)
        significance = abs(pull - normal @ parts) / np.sqrt(left.clip(1e-6))
        if significance.max() < _CHANCE:
            break
        taken.append(int(significance.argmax()))
        parts[taken] = np.linalg.solve(normal[np.ix_(taken, taken)], pull[taken])
    return np.asarray(parts / size)
