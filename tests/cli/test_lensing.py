import json
from pathlib import Path

import lensed
import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app

CENTRE = 150.0, 20.0
RA, DEC, _ = lensed.on_the_sky(np.array(lensed.PLACE), 0, CENTRE)


def test_a_catalogue_becomes_a_map_a_report_and_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ra, dec, e = lensed.on_the_sky(*lensed.galaxies(), CENTRE)
    rows = np.c_[ra, dec, e.real, -e.imag, np.arange(900) % 10]
    np.savetxt("shapes.csv", rows, delimiter=",", header="ra,dec,e1,e2,flag", comments="")
    words = (
        "lensing shapes.csv --where flag>0 --redshift 1 --lens-redshift 0.3 --method multiscale "
        f"--aperture {RA},{DEC},1.5,2.5,3 --aperture 0,0,1 --samples 40 -o map.fits "
        "--report map.png --json"
    )
    run = CliRunner().invoke(app, words.split())
    assert run.exit_code == 0, run.output
    record, found = json.loads(run.stdout), rd.load("map.fits")
    assert record == found.to_dict()
    assert (record["count"], record["choices"]["e2 negated"]) == (1620, True)
    assert "leaves the map" in record["notes"][-1]
    (aperture,) = record["apertures"]
    assert aperture["mass"] == pytest.approx(2.095e14 * lensed.mass_within(1.5), rel=0.15)
    mass, error = found.aperture_mass((RA, DEC), 1.5, (2.5, 3))
    assert (mass, error) == (pytest.approx(aperture["mass"]), pytest.approx(aperture["error"], 0.4))
    image, header = fits.getdata("map.fits", header=True)
    top = WCS(header).array_index_to_world_values(*np.unravel_index(image.argmax(), image.shape))
    assert top == pytest.approx((RA, DEC), abs=0.006)
    assert Path("map.png").stat().st_size > 50_000


@pytest.mark.parametrize(
    ("option", "message"), [("--aperture 1,2", "X,Y,R"), ("--where mag<3", "no column 'mag'")]
)
def test_bad_input_is_one_sentence(tmp_path, option, message):
    (tmp_path / "shapes.csv").write_text("x,y,e1,e2\n1,2,0.1,0.2\n3,4,0.1,0.2\n")
    run = CliRunner().invoke(app, ["lensing", str(tmp_path / "shapes.csv"), *option.split()])
    assert run.exit_code == 2
    assert message in run.stderr


def test_a_map_saved_in_format_1_still_loads():
    found = rd.load(Path(__file__).parents[1] / "api" / "format-1-mass.fits")
    assert isinstance(found, rd.MassMap)
    assert found.peak == pytest.approx((RA, DEC), abs=0.01)
    mass, error = found.aperture_mass((RA, DEC), 1.5)
    assert 0 < error < mass == pytest.approx(found.apertures[0]["mass"])
    assert "solar masses" in found.summary()
