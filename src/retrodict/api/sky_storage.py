"""Saving and loading a `Sky`. docs/files.md specifies what a file holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..io.healpix import as_table, from_table, mollweide_cards, table_cards
from ..io.images import format_of
from ..io.metadata import Metadata
from ..io.output import atomically, check_outputs
from ..tasks.sky.emission import EMISSIONS
from ..tasks.sky.pixels import Flat, Healpix, Pixels
from ..tasks.sky.records import Spectra
from ..tasks.sky.sizes import SAMPLED_VALUES, require_saving
from .result import frozen, plain
from .sky import KINDS, Component, Sky

_STOKES = ("I_STOKES", "Q_STOKES", "U_STOKES")
_ARRAYS = ("beam", "frequencies", "misfits", "polarised_misfits", "noise")
_RECORDED = ("method", "converged", "lmax", "fwhm_out", "choices", "notes", "settings", "version")
_SPECTRUM = [
    *[(name, "S12") for name in ("kind", "first", "second")],
    *[(name, int) for name in ("lmin", "lmax")],
    *[(name, float) for name in ("power", "error")],
]
# Fewer samples are of no use.
_FEWEST = 8


def check_name(path: Path) -> None:
    if format_of(path) != "FITS" or path.suffix.lower() == ".fz":
        raise ValueError(f"Cannot write {path}: its name must end in .fits.")


def save_sky(sky: Sky, path: Path, samples: int | None, *, overwrite: bool) -> None:
    from ..io.fits import card_text, image_header
    from ..io.results import write_result

    check_name(path)
    check_outputs([path], overwrite=overwrite)
    pixels, leading, labels = sky._pixels, next(iter(sky.values())), _labels(sky)
    require_saving([leading.estimate.size] * len(sky.frequencies), len(labels), samples)
    # A sphere is no image, so the primary HDU holds a picture of it.
    shown = pixels.picture(leading.estimate[0 if leading.is_polarised else ...], 800)
    arrays = {"ESTIMATE": shown.astype(np.float32) if isinstance(pixels, Healpix) else shown}
    cards: dict[str, dict[str, Any]] = {}

    def add(label: str, values: Array, unit: str, names: tuple[str, ...], **own: Any) -> None:
        if isinstance(pixels, Healpix):
            columns = dict(zip(names, np.atleast_2d(values), strict=False))
            own |= {f"TUNIT{n + 1}": unit for n in range(len(columns))}
            values, own = (
                as_table(columns),
                table_cards(pixels.nside, pixels.nest, pixels.frame) | own,
            )
        else:
            own |= {**image_header(sky.metadata), "BUNIT": unit}
        arrays[label], cards[label] = values, own

    for name, label in labels.items():
        one, maps = sky[name], sky[name]._maps
        unit = "uK_CMB" if one.unit == "uK" else one.unit
        own = {"COMPNAME": card_text(name), "FWHM": (sky.fwhm_out, "[arcmin]"), "LMAX": sky.lmax}
        add(label, maps.estimate(), unit, _STOKES, **own)
        add(f"{label}_ERROR", maps.std(), unit, _STOKES, **own)
        if one.is_polarised:
            add(f"{label}_EB", maps.e_and_b(), unit, ("E", "B"), **own)
        usual = min(maps.draws, SAMPLED_VALUES // sky.mask.size)
        if count := usual * (usual >= _FEWEST) if samples is None else samples:
            arrays[f"{label}_SAMPLES"] = one.samples(count).astype(np.float32)
    for index, ghz in enumerate(sky.frequencies):
        residual = sky.residual(index).astype(np.float32)
        add(f"RESIDUAL{index + 1}", residual, "uK_CMB", _STOKES, FREQ=(ghz, "[GHz]"))
    add("KEEP", (~sky.mask).astype(np.float32), "", ("KEEP",))
    arrays["SPECTRA"] = _spectra_rows(sky, labels)
    sources = {**sky._sources, "is_radio": sky._sources["is_radio"].astype(np.uint8)}
    kinds = [(name, values.dtype, values.shape[1:]) for name, values in sources.items()]
    arrays["SOURCES"] = np.rec.fromarrays(list(sources.values()), kinds)
    arrays |= {name.upper(): np.array(getattr(sky, name)) for name in _ARRAYS}
    cards["ESTIMATE"] = (
        mollweide_cards(shown.shape, pixels.frame) if isinstance(pixels, Healpix) else {}
    ) | {"BUNIT": "uK_CMB" if leading.unit == "uK" else leading.unit}
    record = sky.to_dict() | {
        "kind": "sky",
        "version": sky.version,
        "settings": plain(sky.settings),
    }
    del record["sources"]
    with atomically(path) as draft:
        write_result(draft, arrays, record, sky.metadata, cards=cards)


def load_sky(arrays: Mapping[str, Array], record: Mapping[str, Any], metadata: Metadata) -> Sky:
    layout = record["pixels"]
    shape = tuple(layout.get("shape", ()))
    pixels: Pixels = Flat(shape, layout["pixel"], shape) if shape else Healpix(**layout)
    saved = _Saved(arrays, _labels({one["name"]: one for one in record["components"]}))
    components = {
        one["name"]: Component(
            one["name"],
            one["unit"],
            one["polarised"],
            pixels,
            _SavedMaps(saved, label),
            saved.spectra,
        )
        for one, label in zip(record["components"], saved.labels.values(), strict=True)
    }
    sources = {name: arrays["SOURCES"][name].copy() for name in arrays["SOURCES"].dtype.names or ()}
    members = {name: frozen(record[name]) for name in _RECORDED}
    members.update((name, arrays[name.upper()]) for name in _ARRAYS)
    return Sky(
        **members,
        mask=saved.map("KEEP") == 0,
        metadata=metadata,
        _pixels=pixels,
        _components=components,
        _residual=saved.residual,
        _spectra=saved.spectra,
        _sources=sources | {"is_radio": sources["is_radio"].astype(bool)},
    )


@dataclass(frozen=True)
class _Saved:
    arrays: Mapping[str, Array]
    labels: Mapping[str, str]

    def map(self, label: str) -> Array:
        values = self.arrays[label]
        return from_table(values) if values.dtype.names else values.copy()

    def residual(self, channel: int) -> Array:
        return self.map(f"RESIDUAL{channel + 1}")

    def spectra(self, kind: str) -> Spectra:
        rows, powers = self.arrays["SPECTRA"], {}
        rows = rows[rows["kind"] == kind.encode()]
        for first, one in self.labels.items():
            for second, other in self.labels.items():
                own = rows[(rows["first"] == one.encode()) & (rows["second"] == other.encode())]
                if len(own):
                    powers[first, second] = own["power"], own["error"]
        return Spectra(np.union1d(rows["lmin"], rows["lmax"] + 1), powers)


@dataclass(frozen=True)
class _SavedMaps:
    saved: _Saved
    label: str

    @property
    def draws(self) -> int:
        return len(self.saved.arrays.get(f"{self.label}_SAMPLES", ()))

    def estimate(self) -> Array:
        return self.saved.map(self.label)

    def std(self) -> Array:
        return self.saved.map(f"{self.label}_ERROR")

    def sample(self, index: int) -> Array:
        if index >= self.draws:
            raise ValueError(f"This result was saved with only {self.draws} samples.")
        return self.saved.arrays[f"{self.label}_SAMPLES"][index]

    def e_and_b(self) -> Array:
        return self.saved.map(f"{self.label}_EB")


def _labels(components: Mapping[str, Any]) -> dict[str, str]:
    """The HDUs' names. A user's own could be any text."""
    own = [name for name in components if name not in EMISSIONS]
    return {n: n.upper() if n in EMISSIONS else f"OWN{own.index(n) + 1}" for n in components}


def _spectra_rows(sky: Sky, labels: Mapping[str, str]) -> Array:
    rows = []
    for kind in KINDS:
        spectra = sky._spectra(kind)
        for (first, second), powers in spectra.powers.items():
            bins = zip(spectra.edges[:-1], spectra.edges[1:] - 1, *powers, strict=True)
            rows += [(kind, labels[first], labels[second], *values) for values in bins]
    return np.array(rows, _SPECTRUM)
