import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy.stats import norm
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app

TIMES = np.linspace(0, 4, 80)
NOISE = np.random.default_rng(0).standard_normal((2, 80))
DECAYS = 5 * np.exp(-np.outer([2, 6], TIMES)) + 0.02 * NOISE


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def write(name, header, *columns):
    np.savetxt(
        name, np.transpose(columns), delimiter=",", header=header, comments="", encoding="utf8"
    )


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("decay.csv", "Time (µs),first,second", TIMES, *DECAYS)


def test_a_decay_with_its_result_and_report():
    result = run("decay decay.csv --sigma 0.02 --no-baseline -o out.fits --report out.png --json")
    assert result.exit_code == 0
    record = json.loads(result.stdout)
    (component,) = record["components"]
    assert abs(component["rate"] - 2) < 3 * component["rate_error"] < 0.03
    assert rd.load("out.fits").to_dict() == record
    assert iio.imread("out.png").std() > 10
    with fits.open("out.fits") as hdus:
        assert hdus["COMPONENTS"].data["rate"].tolist() == [component["rate"]]
        peak = WCS(hdus[0].header).pixel_to_world_values(hdus[0].data.argmax())
    assert np.exp(peak) == pytest.approx(2, rel=0.04)


def test_several_curves_go_to_numbered_files():
    result = run(
        "decay decay.csv --y all --method mem --no-baseline -o out.csv --report r.png --json"
    )
    records = json.loads(result.stdout)
    assert [record["curve"] for record in records] == ["decay.csv: first", "decay.csv: second"]
    for number, rate in (1, 2), (2, 6):
        assert Table.read(f"out-{number}.csv")["rate"].tolist() == [pytest.approx(rate, rel=0.03)]
        assert Path(f"r-{number}.png").exists()


def test_a_response_in_a_file_of_its_own(rng):
    times = np.arange(200) * 0.1
    pulse = norm.pdf(times, 2, 0.2)
    counts = rng.poisson(2 + 300 * np.convolve(pulse, np.exp(-0.5 * times))[:200])
    write("counts.csv", "t,counts", times, counts)
    np.savetxt("irf.txt", pulse[:60])
    record = json.loads(run("decay counts.csv --irf irf.txt --range 1 19 --json").stdout)
    assert [one["lifetime"] for one in record["components"]] == [pytest.approx(2, rel=0.02)]
    assert record["missing"] == 19


def test_light_scattering_needs_the_unit_of_its_lags(rng):
    lags = np.geomspace(1, 1e5, 80)
    write("dls.csv", "lag,g2", lags, 1 + np.exp(-2 * 1.499e-3 * lags) + 1e-3 * NOISE[0])
    assert "--unit" in run("decay dls.csv --angle 90").stderr
    record = json.loads(run("decay dls.csv --angle 90 --unit us --json").stdout)
    assert record["parameters"]["radius"][0] == pytest.approx(50, abs=1)


def test_lines():
    x = np.linspace(500, 540, 80)
    write(
        "spectrum.csv", "Wavelength [nm],Intensity", x, 3 + 40 * norm.pdf(x, 512, 1) + NOISE[0] / 5
    )
    result = run("lines spectrum.csv -o lines.csv --report lines.png")
    assert result.stdout.startswith("1 component,")
    (line,) = Table.read("lines.csv")
    assert (line["position"], line["flux"]) == (
        pytest.approx(512, abs=0.05),
        pytest.approx(40, abs=2),
    )


def test_sources_have_world_coordinates(rng):
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 60.0}
    header |= {"CRPIX1": 1.0, "CRPIX2": 1.0, "CDELT1": -1e-4, "CDELT2": 1e-4, "BUNIT": "Jy"}
    star = 900 * np.outer(norm.pdf(range(14), 4.3, 1.2), norm.pdf(range(21), 15.6, 1.2))
    fits.writeto("sky.fits", star + rng.standard_normal(star.shape), fits.Header(header))
    result = run("sources sky.fits --psf 2.826 -o out.fits --report out.png --json")
    (source,) = json.loads(result.stdout)["components"]
    assert source["ra"] == pytest.approx(150 - 15.6e-4 / 0.5, abs=1e-5)
    assert source["dec"] == pytest.approx(60 + 4.3e-4, abs=5e-6)
    assert fits.getdata("out.fits")[4, 16] == pytest.approx(900, abs=20)
    assert fits.getheader("out.fits")["BUNIT"] == "Jy"
    assert WCS(fits.getheader("out.fits")).wcs.crval.tolist() == [150, 60]


def test_atoms_between_the_columns_of_a_matrix():
    np.save("matrix.npy", np.exp(-np.outer(TIMES, np.geomspace(0.2, 20, 41))))
    record = json.loads(run("solve matrix.npy decay.csv --y first --method atoms --json").stdout)
    assert [one["column"] for one in record["components"]] == [pytest.approx(20, abs=0.1)]


def test_chains_that_disagree_are_an_exit_status_and_lose_nothing():
    result = run("decay decay.csv --draws 10 --no-baseline -o out.csv")
    assert result.exit_code == 1
    assert "did not converge" in result.stderr
    assert Path("out.csv").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("decay absent.csv", "absent.csv"),
        ("decay decay.csv --y third", "first"),
        ("decay decay.csv -o decay.csv --overwrite", "is an input"),
        ("decay decay.csv -o out.txt", ".csv"),
        ("decay decay.csv --viscosity 1", "needs --angle"),
        ("lines decay.csv --width 1 --fwhm 1", "not both"),
        ("sources decay.csv --psf 2 --mask none", "takes a number or a file"),
    ],
)
def test_bad_input_is_one_sentence(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
