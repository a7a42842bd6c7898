import json

import imageio.v3 as iio
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app

hp = pytest.importorskip("healpy")

TWO = rd.Instrument((90, 353), (60, 60), (10, 10))
QUICK = "--method wiener --no-pixel-window --no-fit-indices --point-sources none --samples 0 --json"


def run(line):
    return CliRunner().invoke(app, ["separate", *line.split()], catch_exceptions=False)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_healpix_files_become_a_result_and_a_report():
    sim = rd.simulate_sky(8, instrument=TWO, components=["cmb", "dust"], varying=False)
    for name, values, ghz in zip("ab", sim.maps, TWO.frequencies, strict=True):
        cards = [("FREQ", ghz, "[GHz]")]
        hp.write_map(f"{name}.fits", values / 1e6, column_units="K_CMB", extra_header=cards)
    np.savetxt("beam.txt", np.c_[np.arange(30), hp.gauss_beam(np.radians(1), 29)])
    told = "a.fits b.fits --fwhm 60 --beams ,beam.txt --depth 10 --components cmb,dust"
    told += " --indices dust=1.54,dust.temperature=20"
    result = run(f"{told} -o out.fits --report out.png {QUICK}")
    assert result.exit_code == 0
    record = json.loads(result.stdout)
    assert [one["frequency"] for one in record["channels"]] == [90, 353]
    truth = sim.truth("cmb", record["fwhm_out"])
    assert (hp.read_map("out.fits") - truth).std() < 0.02 * truth.std()
    assert iio.imread("out.png").std() > 10
    for fault, cause in [
        ("-o a.fits --overwrite", "is an input"),
        ("-o out.npy", "must end in .fits"),
        ("--unit counts", "'counts' is unknown"),
        ("--bandpasses a.fits,b.fits", "frequency and transmission"),
        ("--keep a.fits:7", "no column 7"),
    ]:
        result = run(f"{told} {fault}")
        assert result.exit_code == 2
        assert cause in result.stderr


def test_patches_keep_their_coordinates_and_a_users_names_stay_text():
    sim = rd.simulate_sky(shape=(12, 17), pixel=30, instrument=TWO, components=["cmb"])
    world, emission = WCS(naxis=2), 50 * np.hanning(12)[:, None] * np.hanning(17)
    world.wcs.ctype, world.wcs.crval = ["RA---TAN", "DEC--TAN"], [40, -30]
    world.wcs.cdelt = [-0.5, 0.5]
    for name, values, ghz in zip("ab", sim.maps, TWO.frequencies, strict=True):
        header = world.to_header()
        header.update(BUNIT="uK", BMAJ=1.0, RESTFRQ=ghz * 1e9)
        fits.writeto(f"{name}.fits", values + (ghz > 100) * emission, header)
    np.savetxt("line.txt", [0, 1])
    line = f"a.fits b.fits --depth 10 --components cmb,línea$=line.txt -o out.fits {QUICK}"
    assert run(line).exit_code == 0
    sky = rd.load("out.fits")
    assert list(sky) == ["cmb", "línea$"]
    truth = sim.truth("cmb", sky.fwhm_out)
    assert (sky["cmb"].estimate - truth)[2:-2, 2:-2].std() < 0.2 * truth.std()
    for name in (0, "OWN1_ERROR"):
        saved = WCS(fits.getheader("out.fits", name))
        np.testing.assert_allclose(
            saved.pixel_to_world_values(3, 5), world.pixel_to_world_values(3, 5)
        )
    fits.setval("b.fits", "CRVAL1", value=41.0)
    assert "coordinates differ" in run("a.fits b.fits").stderr
