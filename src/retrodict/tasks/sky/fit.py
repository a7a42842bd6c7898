"""Every component of one scalar field (T, E or B), under one prior for the whole sky."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...methods.sky.bands import Span
from ...methods.sky.powers import Mixing, Powers, cmb_like_parts
from ...priors import Prior
from ...solvers.blocks import Block
from .mixture import BLACKBODIES, Mixture

# l (l + 1) C_l / 2 pi of the kinetic SZ effect, in square microkelvin, unless it is given.
_KINETIC = 3.0
# Power that the noise could hide is taken to be at most this many times that on any larger scale.
_RISE = 3.0
# A monopole or dipole is an offset if its misfit is this many times what is usual for a mode of its
# size, which counts up to the second, in variances of the first bin.
_UNLIKE, _BRIGHTEST = 5.0, 1e3

Given = Mapping[str | tuple[str, str], Array]


@dataclass(frozen=True)
class Binned:
    """The data of one bin."""

    span: Span
    factors: Array
    gain: Array
    #: Of the white modes, on the share of the sky that is seen, and their number there.
    covariance: Array
    count: float
    #: Whether the edges of a mask, seen through unlike beams, may mix the CMB with the foregrounds.
    is_mixed: bool

    def white(self, modes: Array) -> Array:
        return np.asarray(modes[:, self.span.modes] * self.span.each_mode(self.factors))


@dataclass(frozen=True)
class BinFit:
    binned: Binned
    powers: Powers
    #: Lower roots of the components' covariance: as learned, and with all that noise could hide.
    root: Array
    cautious: Array
    #: [channel, component], to the white data.
    response: Array

    @property
    def error_root(self) -> Array:
        return np.asarray(self.cautious @ Block(self.response @ self.cautious).error_root)


class GlobalFit:
    def __init__(
        self, modes: Array, bins: list[Binned], mixture: Mixture, given: Given, prior: Prior
    ) -> None:
        self.names = [n for n in BLACKBODIES if n in mixture.components] + mixture.foregrounds
        self.blackbodies = len(self.names) - len(mixture.foregrounds)
        self.is_cmb_given = "cmb" in given
        foregrounds, cmb = mixture.matrix, mixture.cmb

        def learned(matrix: Array) -> list[Powers]:
            mixings = (Mixing(one.gain * cmb, one.gain[:, None] * matrix) for one in bins)
            return [
                Powers(m, one.covariance, one.count) for m, one in zip(mixings, bins, strict=True)
            ]

        powers, self.corrected = learned(foregrounds), list[str]()
        pure = [
            (power, one.span.independence)
            for power, one in zip(powers, bins, strict=True)
            if not one.is_mixed
        ]
        if cmb.any() and foregrounds.size and pure and (parts := cmb_like_parts(pure)).any():
            self.corrected = [n for n, part in zip(mixture.foregrounds, parts, strict=True) if part]
            powers = learned(foregrounds := foregrounds + parts)
        #: [channel, component]
        self.matrix = np.c_[np.tile(cmb[:, None], self.blackbodies), foregrounds]
        #: [component, mode], without any beam.
        self.modes = np.empty((len(self.names), modes.shape[1]), modes.dtype)
        self.bins, self.converged = list[BinFit](), True
        misfit, ceiling = np.zeros((2, len(modes))), np.full(len(self.names), np.inf)
        for one, power in zip(bins, powers, strict=True):
            root, cautious = (
                self._root(one.span, power, given, limit) for limit in (None, ceiling)
            )
            ceiling = np.minimum(ceiling, _RISE * np.sum(cautious**2, axis=1))
            self.bins.append(
                fit := BinFit(one, power, root, cautious, one.gain[:, None] * self.matrix)
            )
            block = Block(fit.response @ root)
            hidden, converged = block.solve(prior, one.white(modes))
            self.modes[:, one.span.modes], self.converged = (
                root @ hidden,
                self.converged and converged,
            )
            left = np.eye(len(modes)) - block.forward @ block.wiener
            misfit += one.count * np.array(
                [np.vecdot(left @ one.covariance, left), left.diagonal()]
            )
        #: For each channel: the residuals' sum of squares, and what the noise would give.
        self.misfit = misfit
        #: Whether the channels' monopoles and dipoles fit the model, and so were shared out.
        self.has_levels = self._fit_levels(modes)

    def _fit_levels(self, modes: Array) -> bool:
        """With the first bin's filter."""
        first, lowest = self.bins[0], slice(self.bins[0].binned.span.modes.start)
        block, white = (
            Block(first.response @ first.root),
            first.binned.factors[:, :1] * modes[:, lowest],
        )
        hidden = block.wiener @ white
        left = np.eye(len(white)) - block.forward @ block.wiener
        usual = max(np.sum(left @ first.binned.covariance * left), len(white))
        # The sky's own mean may be far brighter than its ripples, but has their spectra.
        size = np.sum(hidden**2, axis=0).clip(1, _BRIGHTEST)
        fits = np.sum((left @ white) ** 2, axis=0) < _UNLIKE * usual * size
        self.modes[:, lowest] = first.root @ hidden * fits
        if self.corrected:  # the CMB's would be mostly the foregrounds' error
            self.modes[: self.blackbodies, lowest] = 0
        return bool(fits.all())

    def _root(self, span: Span, power: Powers, given: Given, ceiling: Array | None) -> Array:
        first, count = self.blackbodies, len(self.names)
        foregrounds, total = power.root, max(power.cmb, 0.0)
        if ceiling is not None:
            hidden = power.hidden_root
            shrink = np.sqrt(ceiling[first:] / np.sum(hidden**2, axis=1).clip(1e-300)).clip(max=1)
            foregrounds = np.c_[foregrounds, shrink[:, None] * hidden]
            total = max(total, min(power.hidden_cmb, ceiling[:first].sum()))
        root = np.zeros((count, first + max(foregrounds.shape[1], count)))
        root[first:, first : first + foregrounds.shape[1]] = foregrounds
        variances = np.array([total])[:first]
        if first == 2:
            multipoles = np.arange(span.multipoles.stop).clip(1)
            usual = 2 * np.pi * _KINETIC / (multipoles * (multipoles + 1))
            kinetic = min(float(span.mean(given.get("kinetic_sz", usual))), total)
            variances = np.array([total - kinetic, kinetic])
        root[range(first), range(first)] = np.sqrt(variances)
        if given:
            root = self._with_given(root, span, given)
        return np.asarray(np.linalg.qr(root.T).R.T)

    def _with_given(self, root: Array, span: Span, given: Given) -> Array:
        """A component whose power is given follows the others only as far as that is given too."""
        covariance = root @ root.T
        for name in given.keys() & set(self.names):
            covariance[self.names.index(str(name))] = covariance[:, self.names.index(str(name))] = 0
        for key, power in given.items():
            a, b = map(self.names.index, (key, key) if isinstance(key, str) else key)
            covariance[a, b] = covariance[b, a] = span.mean(power)
        sizes = np.sqrt(covariance.diagonal().clip(1e-300))
        values, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
        if values[0] < -1e-6:
            raise ValueError(
                f"The given spectra are not a covariance near multipole {span.first}: a power is "
                "negative, or a cross-spectrum is too large for its two auto-spectra."
            )
        return np.asarray(sizes[:, None] * axes * np.sqrt(values.clip(0)))
