"""One component of one scalar field: its modes, and the power and draws of their error."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...methods.sky.bands import FIRST, by_multipole, needlets
from ...methods.sky.local import Cleaned, cleaned
from ...methods.sky.powers import Mixing
from ...operators.harmonics import Harmonics
from .fit import BinFit, GlobalFit

# Guides to brightness stop at this many modes, and are floored at this quantile of their size.
_GUIDE_MODES, _DIMMEST = 160_000, 0.05


class EvenField:
    """Under one prior for the whole sky."""

    #: Whether the errors already follow the noise from place to place.
    is_local = False

    def __init__(self, harmonics: Harmonics, fit: GlobalFit, index: int) -> None:
        self.harmonics, self._fit, self._index = harmonics, fit, index
        self.modes = fit.modes[index]

    @cached_property
    def power(self) -> Array:
        """By multipole."""
        return self._by_multipole(
            [float(np.sum(one.cautious[self._index] ** 2)) for one in self._fit.bins]
        )

    def variance(self, beam: Array) -> Array:
        """Of each pixel, or of all."""
        power = self._by_multipole([float(row @ row) for row in self._errors])
        return np.asarray(self.pixel_variance(power * beam**2))

    def pixel_variance(self, power: Array) -> float:
        harmonics = self.harmonics
        return float(
            harmonics.numbers @ power / (harmonics.pixel_area * np.prod(harmonics.output_shape))
        )

    def deviation(self, rng: np.random.Generator) -> Array:
        """With like generators, two components' errors are correlated as they should be."""
        modes = np.zeros(self.modes.shape)
        for row, one in zip(self._errors, self._fit.bins, strict=True):
            span = one.binned.span
            modes[span.modes] = row @ rng.standard_normal((len(row), int(span.count)))
        return modes

    @cached_property
    def _errors(self) -> list[Array]:
        return [one.error_root[self._index] for one in self._fit.bins]

    def _by_multipole(self, by_bin: Sequence[float]) -> Array:
        return by_multipole([one.binned.span for one in self._fit.bins], by_bin)


class LocalField(EvenField):
    """The CMB, cleaned with weights that vary over the sky."""

    is_local = True

    def __init__(
        self,
        harmonics: Harmonics,
        fit: GlobalFit,
        modes: Array,
        beams: Array,
        noise: Array,
        ends: Sequence[int],
        level: Array | None,
    ) -> None:
        """`ends` are the channels of the highest frequency and of the lowest."""
        super().__init__(harmonics, fit, 0)
        first = fit.blackbodies
        guides = [self._guide(fit.matrix[end, first:], fit.modes[first:]) for end in ends]
        total, self._bands = np.zeros(modes.shape[1]), list[Cleaned]()
        for span in needlets(harmonics, beams, noise):
            factors, gain = span.whitening(beams, noise)
            white = modes[:, span.modes] * span.each_mode(factors.astype(modes.dtype))
            mixing = Mixing(gain, gain[:, None] * fit.matrix[:, first:])
            is_mixed = any(one.binned.is_mixed for one in fit.bins)
            found, band = cleaned(span, white, mixing, guides, level, is_mixed=is_mixed)
            total[span.modes] += found * span.each_mode(span.window)
            self._bands.append(band)
        # The cleaned map keeps all of the noise, so it is Wiener filtered in turn.
        typical = np.asarray(
            sum(self._window(band) * np.median(band.variance) for band in self._bands)
        )
        shares = [self._shares(one, total, typical, first) for one in fit.bins]
        #: Also the power that has the CMB's spectrum and is not the CMB.
        self._kept, self._doubted, self._shared = map(self._by_multipole, zip(*shares, strict=True))
        self.modes = (total * harmonics.each_mode(self._kept)).astype(modes.dtype)
        self.modes[: harmonics.starts[FIRST]] = fit.modes[0, : harmonics.starts[FIRST]]

    def variance(self, beam: Array) -> Array:
        passed = self._doubted * beam**2
        variance = np.full(self.harmonics.output_shape, self.pixel_variance(passed * self._shared))
        for band in self._bands:
            modes = band.grid.analyse(band.variance.reshape(band.grid.output_shape))
            smooth = self.harmonics.blurred(modes, band.grid.lmax / 4).clip(band.variance.min())
            variance += self.pixel_variance(self._window(band) * passed) * smooth
        return variance

    def deviation(self, rng: np.random.Generator) -> Array:
        each_mode = self.harmonics.each_mode
        total = rng.standard_normal(self.modes.shape) * each_mode(np.sqrt(self._shared))
        for band in self._bands:
            span = band.span
            white = band.mapped(rng.standard_normal(span.modes.stop - span.modes.start))
            total[span.modes] += band.analysed(white * np.sqrt(band.variance)) * span.each_mode(
                span.window
            )
        return np.asarray(total * each_mode(np.sqrt(self._doubted)))

    def _shares(self, one: BinFit, cleaned: Array, level: Array, first: int) -> tuple[float, ...]:
        span = one.binned.span
        noise, shared = float(span.mean(level)), float(np.sum(one.cautious[1:first] ** 2))
        own = cautious = one.root[0, 0] ** 2
        if not self._fit.is_cmb_given:
            own = max(np.sum(cleaned[span.modes] ** 2) / one.binned.count - noise - shared, 0)
            # Where the beams leave nothing, that difference is all scatter.
            own *= own > 2 * noise * np.sqrt(2 / one.binned.count)
            cautious = max(own, one.cautious[0, 0] ** 2)
        return own / (own + shared + noise), cautious / (cautious + shared + noise), shared

    def _window(self, band: Cleaned) -> Array:
        """Squared, by multipole."""
        window = np.zeros(self.harmonics.lmax + 1)
        window[band.span.multipoles] = band.span.window**2
        return window

    def _guide(self, spectrum: Array, foregrounds: Array) -> Array:
        """The modes of the logarithm of the foregrounds' size in one channel."""
        fine = self.harmonics
        finest = int(np.searchsorted(fine.starts, _GUIDE_MODES))
        grid = fine.up_to(max(min(finest, fine.lmax // 2), 2), coarse=True)
        size = abs(grid.blurred(spectrum @ foregrounds[:, : grid.input_shape[0]], grid.lmax / 3))
        return grid.analyse(np.log(np.hypot(size, np.quantile(size, _DIMMEST)) + 1e-300)).astype(
            np.float32
        )
