"""The result of a separation: a map of each component, made when it is asked for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from .. import memory
from ..arrays import Array, as_real
from ..io.metadata import Metadata
from ..report.notebook import Card
from ..report.sky_summary import channel_columns, sky_headline, sky_text
from ..tasks.sky.pixels import Healpix, Pixels
from ..tasks.sky.records import Spectra
from .result import Displayed, Result, as_table, freeze, plain, report_figure, table_rows

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

KINDS = ("TT", "EE", "BB")
# A map of more pixels than this takes too long to make, for a notebook to show it unasked.
_SHOWN = 2**20


@dataclass(frozen=True)
class Spectrum:
    """C_l in bins, free of noise and beams, in the product of the components' units."""

    #: Bin b holds the multipoles edges[b] <= l < edges[b + 1].
    edges: Array
    power: Array
    error: Array

    @property
    def multipole(self) -> Array:
        """The middle of each bin."""
        return (self.edges[:-1] + self.edges[1:] - 1) / 2


class Maps(Protocol):
    """A component's maps in the user's layout: just fitted, or read from a file."""

    @property
    def draws(self) -> int:
        """How many samples an error of a sum is found from."""

    def estimate(self) -> Array: ...
    def std(self) -> Array: ...
    def sample(self, index: int) -> Array: ...
    def e_and_b(self) -> Array: ...


@dataclass(frozen=True, eq=False, repr=False)
class Component(Displayed):
    """Maps have the input's pixels, and a first axis of I, Q, U if the component `is_polarised`."""

    name: str
    unit: str
    is_polarised: bool
    _pixels: Pixels
    _maps: Maps
    _spectra: Callable[[str], Spectra]

    @cached_property
    def estimate(self) -> Array:
        return _read_only(self._maps.estimate())

    @property
    def e(self) -> Array:
        """The E modes, as a scalar map."""
        return self._e_and_b[0]

    @property
    def b(self) -> Array:
        """The B modes, as a scalar map."""
        return self._e_and_b[1]

    def std(self) -> Array:
        """Each pixel's error. Neighbours' errors are correlated, so use `measure` for sums."""
        return np.array(self._maps.std())

    def samples(self, count: int) -> Array:
        """Maps that the data allow, along a first axis."""
        if count < 0:
            raise ValueError(f"The number of samples must be zero or more, not {count}.")
        memory.require(count * self.estimate.nbytes, f"drawing {count} samples")
        drawn = np.empty((count, *self.estimate.shape), self.estimate.dtype)
        for index in range(count):
            drawn[index] = self._maps.sample(index)
        return drawn

    def measure(self, aperture: ArrayLike) -> tuple[float, float]:
        """The sum of `aperture * map`, and its error from samples. One map's weights are for I."""
        weights, shape = as_real(aperture, "aperture"), self.estimate.shape
        part = 0 if self.is_polarised and weights.shape == shape[1:] else ...
        if weights.shape != self.estimate[part].shape:
            raise ValueError(f"The aperture has shape {weights.shape}, but the map has {shape}.")
        if not np.isfinite(weights).all():
            raise ValueError("The aperture holds NaN or infinite weights.")
        if not self._maps.draws:
            raise ValueError("This result was saved without samples, which `measure` needs.")
        value = np.vdot(weights, self.estimate[part])
        drawn = [np.vdot(weights, self._maps.sample(i)[part]) for i in range(self._maps.draws)]
        return float(value), float(np.sqrt(np.mean(np.square(np.array(drawn, float) - value))))

    def spectrum(self, kind: str = "TT", other: str | None = None) -> Spectrum:
        """The power of kind TT, EE or BB; with `other`, the cross-power with that component."""
        if kind not in KINDS:
            raise ValueError(f"A spectrum is {', '.join(KINDS)}, not {kind!r}.")
        spectra, pair = self._spectra(kind), (self.name, other or self.name)
        powers = spectra.powers.get(pair) or spectra.powers.get(pair[::-1])
        if powers is None:
            raise ValueError(f"There is no {kind} spectrum of {' and '.join(dict.fromkeys(pair))}.")
        return Spectrum(spectra.edges.copy(), *map(np.array, powers))

    def __repr__(self) -> str:
        return f"<Component: {self.name}, in {self.unit}>"

    def _card(self) -> Card:
        if prod(self._pixels.shape) > _SHOWN:
            return Card("Its maps are made when they are asked for.", {})
        first = self.estimate[0] if self.is_polarised else self.estimate
        pictures = {f"{self.name} ({self.unit})": self._pixels.picture(first, 400)}
        return Card("I, Q and U." if self.is_polarised else "I alone.", {}, pictures=pictures)

    @cached_property
    def _e_and_b(self) -> Array:
        if not self.is_polarised:
            raise ValueError(f"The component {self.name} has no polarisation here.")
        return _read_only(self._maps.e_and_b())


@dataclass(frozen=True, eq=False, repr=False)
class Sky(Result, Mapping[str, Component]):
    """The components by name, the fit to each channel, and a record of every automatic choice."""

    method: str
    converged: bool
    lmax: int
    #: The Gaussian beam of every component's map, in arcminutes.
    fwhm_out: float
    #: That beam by multipole, with the pixel window if the input had it.
    beam: Array
    #: Each channel's, in GHz.
    frequencies: Array
    #: Each channel's residual power over what noise would leave; near 1 for a good fit.
    misfits: Array
    #: The same for Q and U; NaN for a channel without them.
    polarised_misfits: Array
    #: [channel, multipole]: the noise's power in temperature, as it was given or measured.
    noise: Array
    #: True where temperature was not used. There the maps only continue their surroundings.
    mask: Array
    choices: Mapping[str, Any]
    notes: tuple[str, ...]
    metadata: Metadata
    _pixels: Pixels
    _components: Mapping[str, Component]
    _residual: Callable[[int], Array]
    _spectra: Callable[[str], Spectra]
    _sources: Mapping[str, Array]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __post_init__(self) -> None:
        freeze(self)

    def __getitem__(self, name: str) -> Component:
        if name not in self._components:
            raise KeyError(f"There is no component {name!r}, only {', '.join(self)}.")
        return self._components[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._components)

    def __len__(self) -> int:
        return len(self._components)

    @property
    def seed(self) -> int:
        return self.choices["seed"]

    @property
    def nest(self) -> bool:
        """Whether the maps are in HEALPix's NESTED order."""
        return isinstance(self._pixels, Healpix) and self._pixels.nest

    @property
    def sources(self) -> Table:
        """The point sources, the surest first, with a flux in janskys for each channel."""
        return as_table(self._sources, {"flux": "Jy"})

    def residual(self, channel: int) -> Array:
        """A channel's map less the fit, in microkelvin of CMB. NaN where it was not used."""
        count = len(self.frequencies)
        if not (isinstance(channel, int | np.integer) and -count <= channel < count):
            raise ValueError(f"A channel is known by its place, 0 to {count - 1}, not {channel}.")
        return self._residual(channel % count)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, ready for JSON."""
        pixels = self._pixels
        layout = (
            {"nside": pixels.nside, "nest": pixels.nest, "frame": pixels.frame}
            if isinstance(pixels, Healpix)
            else {"shape": list(pixels.shape), "pixel": vars(pixels)["pixel"]}
        )
        columns = {
            "frequency": self.frequencies,
            "depth": np.degrees(np.sqrt(np.median(self.noise, axis=1))) * 60,
            "misfit": self.misfits,
            "polarised_misfit": self.polarised_misfits,
        }
        names = "method converged lmax fwhm_out choices notes"
        return {name: plain(getattr(self, name)) for name in names.split()} | {
            "pixels": layout,
            "sky_fraction": float(1 - self.mask.mean()),
            "missing": int(self.mask.sum()),
            "components": [
                {"name": one.name, "unit": one.unit, "polarised": one.is_polarised}
                for one in self.values()
            ],
            "channels": [
                {name: value if np.isfinite(value) else None for name, value in row.items()}
                for row in table_rows(columns)
            ],
            "sources": table_rows(self._sources),
        }

    def summary(self) -> str:
        """The components, each channel's fit and every choice made, as text."""
        return sky_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        """Draw the report, on `figure` or on a new one of pyplot's."""
        from .sky_report import draw

        figure = report_figure(figure)
        draw(self, figure, title)
        return figure

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, samples: int | None = None
    ) -> None:
        """Write a .fits file that `load` reads, and whose maps HEALPix's readers open.

        It holds `samples` samples of each component: by default 32 of small maps, none of large.
        """
        from .sky_storage import save_sky

        save_sky(self, Path(path), samples, overwrite=overwrite)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"<Sky: {', '.join(self)}; {self.method}, {state}>"

    def _card(self) -> Card:
        record, pictures = self.to_dict(), next(iter(self.values()))._card().pictures
        rows = {"resolution": f"FWHM {self.fwhm_out:.4g} arcmin, to l = {self.lmax}"}
        table = channel_columns(record)
        return Card(sky_headline(record), rows, self.notes, table, pictures, self.choices)


def _read_only(values: Array) -> Array:
    values = values.view()
    values.flags.writeable = False
    return values
