"""Every kind of result through a file, and into a notebook."""

import base64
import io
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from html.parser import HTMLParser
from pathlib import Path

import flares
import lensed
import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import Table
from matplotlib.image import imread
from scenes import blobs, gaussian_psf, observe

import retrodict as rd
from retrodict.api import atoms, sources
from retrodict.scale.tile import Tile

pytestmark = pytest.mark.filterwarnings("ignore::retrodict.ConvergenceWarning")

PSF, SCENE = gaussian_psf(3, 9), blobs((16, 20))
DATA = observe(SCENE, PSF)
X = np.linspace(0, 3, 40)
NOISE = 0.01 * np.random.default_rng(2).standard_normal(768)
DECAY, LINE = 2 * np.exp(-X) + NOISE[:40], np.exp(-50 * (X - 1) ** 2) + NOISE[:40]
SHORT = {"chains": 2, "draws": 20, "seed": np.int64(3)}
MARKUP = "<script>alert(1)</script>"


def mass_map():
    place, e = lensed.galaxies(150)
    found = rd.mass_map(place.real, place.imag, e.real, e.imag, 0.1, shape=8, method="mem", width=1)
    return found.with_apertures((1, -0.5, 1.5))


def sky():
    maps = 100 * np.cos(np.arange(8) * np.pi / 4) + 100 * NOISE[:128].reshape(2, 8, 8)
    options = {"frequencies": [90, 150], "fwhm": 0, "depth": 60, "pixel": 60, "periodic": True}
    options |= {"fwhm_out": 0, "pixel_window": False}
    return rd.separate(maps, **options, components=["cmb"], method="wiener", point_sources=None)


def blend():
    post = rd.deconvolve(DATA, PSF, sigma=1)
    assert len(post.choices["members"]) > 1
    return post


KINDS = {
    "blend": blend,
    "complex channels": lambda: rd.deconvolve(
        np.array([DATA * (1 + 2j), DATA * 1j + DATA[::-1]]) * units.mV, 3.0,
        channel_axis=0, method="wiener",
    ),
    "distribution": lambda: rd.fit_decay(X * units.ms, DECAY, method="mem", baseline=True),
    "decay": lambda: rd.fit_decay(X, DECAY, sigma=0.01, baseline=True, unit=MARKUP, **SHORT),
    "lines": lambda: rd.fit_lines(X * units.nm, LINE * units.Jy, width=0.1, **SHORT),
    "sources": lambda: rd.find_sources(
        observe(np.pad([[300.0]], 5), PSF), PSF, sigma=1, background=0, **SHORT
    ),
    "custom": lambda: rd.find_atoms(
        lambda at: np.exp(-50 * (X - at) ** 2), rd.GaussianNoise(LINE, 0.01), (0, 3),
        names=["place"], **SHORT,
    ),
    "visibilities": lambda: flares.image(*flares.observe(each=4), "wiener", shape=12, pixel=4),
    "mass": mass_map,
    "filtered sky": lambda: rd.filter_sky(
        NOISE[:192], np.full(9, 1e-5), fwhm=0, sigma=0.01, mask=np.arange(192) < 20, draws=4
    ),
    "sky": sky,
}  # fmt: skip


@cache
def made(kind):
    return KINDS[kind]()


def public(result):
    """Every field and property."""
    names = {field.name for field in fields(result)}
    for kind in type(result).__mro__:
        names |= {n for n, one in vars(kind).items() if isinstance(one, property | cached_property)}
    names -= {"e", "b"}  # these skies have no polarisation
    return {name: getattr(result, name) for name in sorted(names) if not name.startswith("_")}


def assert_same(after, before, name=""):
    if isinstance(before, Table):
        assert [c.unit for c in after.itercols()] == [c.unit for c in before.itercols()]
        after, before = dict(after.columns), dict(before.columns)
    elif is_dataclass(before):
        assert type(after) is type(before)
        after, before = public(after), public(before)
    if isinstance(before, Mapping):
        assert list(after) == list(before), name
        for key in before:
            assert_same(after[key], before[key], f"{name}.{key}")
    elif name.endswith("wcs"):
        assert after.to_header() == before.to_header()
    elif isinstance(before, np.ndarray):
        np.testing.assert_array_equal(after, before, name)
        assert after.dtype.kind == before.dtype.kind, name
    else:
        assert isinstance(after, tuple) == isinstance(before, tuple), name
        np.testing.assert_equal(after, before, name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole_and_can_be_saved_again(kind, tmp_path):
    result = loaded = made(kind)
    for name in "first.fits", "second.fits":
        loaded.save(tmp_path / name, samples=None if isinstance(result, rd.Atoms) else 2)
        loaded = rd.load(tmp_path / name)
    assert_same(loaded, result)
    assert loaded.summary() == result.summary()
    assert (loaded.version, len(loaded.settings) > 2) == (rd.__version__, True)
    before, after = (one["cmb"] if kind == "sky" else one for one in (result, loaded))
    np.testing.assert_array_equal([after.estimate, after.std()], [before.estimate, before.std()])
    for one, other in zip(after.samples(2), before.samples(2), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6)


def test_the_settings_are_those_given_and_not_those_chosen():
    psf = rd.MoffatPSF(3.0, beta=4)
    options = {"method": "wiener", "saturation": np.inf, "voxel": (200, 300) * units.nm, "seed": 5}
    post = rd.deconvolve(DATA * units.Jy, psf, sigma=1e3 * units.mJy, progress=len, **options)
    assert dict(post.settings) == {
        "function": "deconvolve",
        "data": "array of shape (16, 20) in Jy",
        "psf": {"class": "MoffatPSF", "fwhm": 3, "beta": 4},
        "sigma": "1000.0 mJy",
        "method": "wiener",
        "saturation": "inf",
        "voxel": "[200.0, 300.0] nm",
        "seed": 5,
    }
    assert "method" not in made("blend").settings
    post = rd.infer(np.eye(2), rd.GaussianNoise([1, 2], 0.5), rd.Entropy(3), 0.1)
    assert (post.settings["alpha"], post.settings["prior"]["model"]) == (0.1, 3)
    assert post.settings["likelihood"]["sigma"] == 0.5
    json.dumps(dict(post.settings), allow_nan=False)


def test_a_result_holds_the_psf_that_was_used():
    wide, options = gaussian_psf(4, 11), {"method": "wiener", "sigma": 1}
    np.testing.assert_allclose(rd.deconvolve(DATA, 7 * PSF, **options).psf, PSF, atol=1e-4)
    both = rd.deconvolve([DATA, DATA], [PSF, wide], **options).psf
    np.testing.assert_allclose(both, [np.pad(PSF, 1), wide], atol=1e-3)
    colours = rd.deconvolve(np.dstack([DATA, DATA]), [PSF, wide], channel_axis=2, **options).psf
    np.testing.assert_array_equal(colours, np.moveaxis(both, 0, 2))
    halved = rd.deconvolve(DATA, gaussian_psf(6, 25), voxel=0.2, psf_voxel=0.1, **options).psf
    np.testing.assert_allclose(halved, gaussian_psf(3, len(halved)), atol=0.005)


@pytest.mark.parametrize(("kind", "other"), [("fits", "ome.zarr"), ("zarr", "fits")])
def test_tiles_in_format_1_still_load_and_can_change_format(kind, other, tmp_path):
    """They are of a flat 100 K with noise of 1 K."""
    pytest.importorskip("zarr")
    old = rd.load(Path(__file__).with_name(f"format-1-tiled.{kind}"), lazy=True)
    old.save(tmp_path / f"again.{other}")
    loaded = rd.load(tmp_path / f"again.{other}")
    np.testing.assert_allclose(loaded.estimate, np.full((8, 80), 100), atol=1)
    np.testing.assert_array_equal(loaded.std(), old.std().compute())
    assert (loaded.method, loaded.settings["tile"], loaded.estimate_unit) == ("wiener", 40, units.K)
    assert "Nothing detected" in loaded._repr_html_()


def test_a_file_that_lacks_a_part_or_is_only_an_image_is_refused(tmp_path):
    made("filtered sky").save(tmp_path / "result.npy")
    with pytest.raises(ValueError, match="read_image"):
        rd.load(tmp_path / "result.npy")
    made("filtered sky").save(tmp_path / "result.fits", samples=0)
    with fits.open(tmp_path / "result.fits", "update") as hdus:
        del hdus["ERROR"]
    with pytest.raises(ValueError, match="lacks a part"):
        rd.load(tmp_path / "result.fits")


def test_a_seed_gives_one_answer_on_any_number_of_cores(monkeypatch):
    def answers():
        found = rd.fit_decay(X, DECAY, sigma=0.01, baseline=True, draws=10)
        post = rd.deconvolve(large, 3.0, sigma=1, method="wiener", boundary="periodic")
        return found.trace, found.estimate, post.estimate, post.samples(1)

    large = observe(blobs((560, 560)), PSF)  # enough to be shared among threads
    alone = answers()
    monkeypatch.setattr("ducc0.misc.thread_pool_size", lambda: 7)
    for one, other in zip(answers(), alone, strict=True):
        np.testing.assert_array_equal(one, other)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, data):
        self.text += data + " "


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("complex channels", "unit mV"),
        ("distribution", "lifetime"),
        ("decay", MARKUP),
        ("sources", "1 component"),
        ("custom", "place"),
        ("visibilities", "SourceImage"),
        ("mass", "MassMap"),
        ("filtered sky", "HEALPix"),
        ("sky", "GHz"),
    ],
)
def test_a_notebook_shows_text_and_a_picture_and_starts_no_work(kind, words, monkeypatch):
    result = made(kind)
    for name in "good", "log_evidence", "std", "samples", "error_of_sum":
        monkeypatch.delattr(sources.LiveSource, name)
        monkeypatch.delitem(vars(getattr(result, "_source", result)), name, False)
    monkeypatch.delattr(atoms.Later, "get")
    page = Page(result._repr_html_())
    assert words in page.text
    assert "script" not in page.tags
    picture = imread(io.BytesIO(base64.b64decode(page.tags["img"]["src"].partition(",")[2])))
    assert picture[..., :3].std() > 0.05


def test_a_notebook_fits_no_tiles(monkeypatch):
    pytest.importorskip("zarr")
    post = rd.deconvolve(DATA, PSF, method="wiener", sigma=1, tile=True)
    with monkeypatch.context() as patch:
        patch.delattr(Tile, "posterior")
        assert "img" not in Page(post._repr_html_()).tags
    assert post.estimate.any()
    assert "img" in Page(post._repr_html_()).tags
