"""Work that would not fit in memory is refused with its size, before it starts."""

import gzip

import numpy as np
import observed
import pytest
from astropy.io import fits
from scipy import sparse
from typer.testing import CliRunner

import retrodict as rd
from retrodict import memory
from retrodict.cli import app

REFUSAL = r"needs about [\d.]+ [MGTP]B of memory, but 30 MB is available"
X = np.arange(100_000.0)
FLAT, STEEP = np.ones(100), np.exp(-X[:100] / 9)


@pytest.fixture(autouse=True)
def little_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "available", lambda: 30_000_000)
    monkeypatch.chdir(tmp_path)


def huge(*shape):
    return np.broadcast_to(1.0, shape)


def lorentzians():
    x, rng = X[:6000], np.random.default_rng(0)
    y = rng.normal(500 / (1 + ((x - 3000) / 3) ** 2))
    rd.fit_lines(x, y, width=3, sigma=1, shape="lorentzian")


def masked_sky():
    mask, power = np.arange(12 * 64**2) > 5000, 1e3 / (1 + X[:129]) ** 2
    rd.filter_sky(huge(len(mask)), power, fwhm=0, sigma=1, mask=mask)


WORK = {
    "100000 points": lambda: rd.fit_decay(X, X),
    "fewer curves": lambda: rd.fit_decay(X[:100], huge(50, 100)),
    "1000 points": lambda: rd.fit_decay(X[:1000], X[:1000], sigma=huge(1000, 1000)),
    "chains": lambda: rd.fit_decay(X[:100], STEEP, sigma=0.1, baseline=False, draws=10**10),
    "neighbouring points": lambda: rd.fit_lines(X, X),
    "table of lines": lorentzians,
    "10000000000 pixels": lambda: rd.find_sources(huge(10**5, 10**5), 3.0),
    "table of a PSF": lambda: rd.find_sources(huge(24, 24, 24), rd.MoffatPSF(4), sigma=1),
    "footprints on": lambda: rd.find_atoms(np.exp, rd.GaussianNoise(X, 1), (0, 1)),
    "matrix of footprints": lambda: rd.find_atoms(huge(100, 10**9), rd.PoissonNoise(FLAT), (0, 1)),
    "copy of a matrix": lambda: rd.infer(huge(100, 10**9), rd.PoissonNoise(FLAT)),
    "5000 unknowns": lambda: rd.infer(huge(100, 5000), rd.PoissonNoise(FLAT), rd.Entropy(1)),
    "1000000 unknowns": lambda: rd.infer(sparse.eye_array(100, 10**6), rd.PoissonNoise(FLAT)),
    "screening": lambda: rd.mass_map(*huge(4, 10**10)),
    "2048 x 2048": lambda: rd.mass_map(*np.random.default_rng(0).random((4, 99)) / 2, shape=2048),
    "separating": lambda: rd.separate(huge(10, 12 * 8192**2), instrument="planck"),
    "simulating": lambda: rd.simulate_sky(8192),
    "filtering": lambda: rd.filter_sky(huge(12 * 8192**2), FLAT, fwhm=5, sigma=1),
    "filling the mask": masked_sky,
    "FWHM": lambda: rd.GaussianPSF(900).draw((4000, 4000, 4000)),
    "voxel size": lambda: rd.WidefieldPSF(1.2, 520, 1.5).draw((999, 4096, 4096), 0.005),
}


@pytest.mark.parametrize("cause", WORK)
def test_a_function_refuses(cause):
    with pytest.raises(ValueError, match=REFUSAL) as refusal:
        WORK[cause]()
    assert cause.lower() in str(refusal.value).lower()


def test_a_table_is_judged_by_its_cells_and_not_by_its_bytes(tmp_path):
    (tmp_path / "wordy.csv").write_text(f"1.{'5' * 900},2.{'5' * 900}\n" * 220)
    (tmp_path / "terse.csv").write_text("1,2\n" * 100_000)
    assert rd.read_table("wordy.csv").values.shape == (220, 2)
    with pytest.raises(ValueError, match=REFUSAL):
        rd.read_table("terse.csv")


@pytest.mark.parametrize("read", [rd.read_shear, rd.read_visibilities, rd.read_counts, rd.load])
def test_a_compressed_file_is_judged_by_what_it_holds(tmp_path, read):
    (tmp_path / "small.fits.gz").write_bytes(gzip.compress(bytes(16_000_000), 1))
    with pytest.raises(ValueError, match="unpacks to too much for 30 MB"):
        read("small.fits.gz")


def test_rhessi_rows_are_counted():
    observed.write_rhessi("many.fits", np.repeat(observed.rhessi_rows(), 1100))
    with pytest.raises(ValueError, match=f"44000 visibilities {REFUSAL}"):
        rd.read_visibilities("many.fits")


def test_a_few_pixels_of_a_huge_sphere_are_refused():
    rows = np.rec.fromarrays([[1, 2], [3.0, 4.0]], names="PIXEL,T")
    fits.BinTableHDU(rows, fits.Header({"NSIDE": 2**16, "ORDERING": "RING"})).writeto("few.fits")
    with pytest.raises(ValueError, match=REFUSAL):
        rd.read_sky("few.fits")


def test_a_sky_that_could_not_be_saved_is_refused_before_it_is_separated():
    np.save("maps.npy", np.zeros((10, 12 * 8**2)))
    done = CliRunner().invoke(app, ["separate", "maps.npy", "--samples", "9999", "-o", "out.fits"])
    assert done.exit_code == 2
    assert "Saving the separated sky needs about" in done.output
