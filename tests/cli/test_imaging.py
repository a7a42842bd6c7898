import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import observed
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from observed import FLARE, rhessi_rows, write_rhessi
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app

QUICK = "--method mem --shape 12 15 --samples 0 --json"


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def peak_in(name):
    """In degrees, by astropy alone."""
    image, header = fits.getdata(name, header=True)
    row, column = np.unravel_index(image.argmax(), image.shape)
    return np.array(WCS(header).pixel_to_world_values(column, row))


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_band_is_imaged_and_an_empty_one_loses_no_other():
    write_rhessi("flare.fits", rhessi_rows(), empty := rhessi_rows((12, 25)), rhessi_rows((25, 50)))
    with fits.open("flare.fits", "update") as hdus:
        hdus[1].data["OBSVIS"][len(empty) : 2 * len(empty)] = 0
    regions = "--region -898 242 14 --region 0 0 5 --region -920,255,0.1arcmin"
    result = run(f"visibilities flare.fits --pixel 4 --centre 8 -6 {regions} -o out.fits {QUICK}")
    assert result.exit_code == 1
    first, lost, last = json.loads(result.stdout)
    assert lost["label"].endswith("12-25 keV")
    assert lost["error"] in result.stderr
    assert sorted(path.name for path in Path().glob("out*")) == ["out-1.fits", "out-3.fits"]
    assert "out-2" not in result.stderr

    flare, dark = last["regions"]
    assert (flare["x"], flare["y"]) == pytest.approx(FLARE, abs=0.5)
    assert (flare["flux"], dark["flux"]) == pytest.approx((100, 0), abs=6)
    assert dark["circle"] == pytest.approx([-920, 255, 6])
    assert "about (0, 0) holds no pixel" in first["notes"][-1]
    np.testing.assert_allclose((peak_in("out-3.fits") + 180) % 360 - 180, np.divide(FLARE, 3600))
    assert fits.getval("out-3.fits", "ENERGY_L") == 25


def test_a_radio_source_to_the_east_has_the_greater_right_ascension():
    observed.uvfits(east=3.0, north=1.0).writeto("radio.uvfits")
    result = run(f"visibilities radio.uvfits --pixel 1000uas --centre 0 0.5 -o out.fits {QUICK}")
    assert json.loads(result.stdout)["flux"] == pytest.approx(2, rel=0.1)
    offsets = (peak_in("out.fits") - (observed.RA, observed.DEC)) * 3.6e6
    np.testing.assert_allclose(offsets, [3 / np.cos(np.radians(observed.DEC)), 1], atol=1e-4)


def test_a_table_takes_its_columns_errors_flux_and_pointing_from_options():
    rows = rhessi_rows()
    np.savetxt("table.txt", np.c_[rows["OBSVIS"].real, rows["OBSVIS"].imag, rows["U"], rows["V"]])
    result = run(
        "visibilities table.txt --columns re=1,im=2,u=3,v=4 --unit 1/arcsec --sigma 1.5 "
        "--no-fit-scale --flux 103,0.1 --frame sun --phase-centre -910 250 --date 2020-06-07T21:39 "
        f"--observer 40,-3,0.5 --pixel 4 --centre 8 -6 -o out.fits {QUICK}"
    )
    assert result.exit_code == 0
    image, header = rd.load("out.fits"), fits.getheader("out.fits")
    assert image.peak == FLARE
    assert image.flux[0] == pytest.approx(103, abs=0.5)
    np.testing.assert_allclose(image.errors, 1.5)
    assert (header["HGLN_OBS"], header["DSUN_OBS"]) == (40, 149597870700 / 2)


def test_counts_with_their_report():
    observed.write_counts("events.fits")
    result = run(f"counts events.fits --pixel 4 --centre 8 -6 --report out.png {QUICK}")
    assert result.exit_code == 0
    record = json.loads(result.stdout)
    assert (record["peak"]["x"], record["peak"]["y"]) == FLARE
    assert (record["flux"], record["flux_unit"]) == (pytest.approx(2020, rel=0.05), "count s-1")
    assert [group["used"] for group in record["groups"]] == [58] * 3
    assert iio.imread("out.png").std() > 20


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("counts flare.fits", "the visibilities command"),
        ("visibilities flare.fits --energy 90", "6-12 keV, 12-25 keV"),
        ("visibilities flare.fits --pixel 2km", "unit of angle"),
        ("visibilities flare.fits --pixel fine", "--pixel takes numbers"),
        ("visibilities flare.fits --region 1,2", "x, y and a positive radius"),
        ("visibilities flare.fits --method clean", "clean"),
        ("visibilities plain.csv --pixel 2uas", "u and v have no unit"),
        ("visibilities plain.csv --columns u", "pairs such as"),
    ],
)
def test_bad_input_is_one_sentence(line, message):
    write_rhessi("flare.fits", rhessi_rows(), rhessi_rows((12, 25)))
    Path("plain.csv").write_text("u,v,re,im\n1,2,3,4\n2,3,4,5\n")
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
