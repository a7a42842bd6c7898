"""A new user's help, slips and files."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer
from astropy.io import fits
from matplotlib.figure import Figure
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app, common

COMMANDS = typer.main.get_command(app).commands
X = np.arange(40)
SPECTRUM = np.random.default_rng(0).normal(20 + 90 * np.exp(-((X - 20) ** 2) / 8), 2).round(2)


def run(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option_and_its_examples_parse(name):
    command, text = COMMANDS[name], run(name, "--help").stdout
    options = [one for one in command.params if one.param_type_name == "option"]
    assert {flag for one in options for flag in one.opts} <= {*text.replace(",", " ").split()}
    examples = [line for line in text.splitlines() if line.startswith(f"  retrodict {name} ")]
    assert examples
    for line in examples:
        command.make_context(name, shlex.split(line)[2:])
    assert command.help.splitlines()[0] in run("--help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("deconvolve a.csv --psf gausian", "--psf takes a FWHM, gaussian, moffat"),
        ("deconvolve a.csv --psf 3 --sigma 1,5", "--sigma takes a number or a file, not '1,5'"),
        ("decay a.csv --x t --y 1", "both x and y"),
        ("solve a.csv a.csv", "column 'spare' is empty"),
        ("decay \x1b[2J.csv", r"Cannot read \x1b[2J.csv"),
    ],
)
def test_a_slip_is_named(line, message):
    Path("a.csv").write_text("t,y,spare\n0,4.5,\n1,3.5,\n2,2.5,\n")
    result = run(*line.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_spreadsheets_spectrum_is_deconvolved_and_its_names_stay_text():
    rows = "".join(f"{500 + x / 2};{y};2\n" for x, y in zip(X, SPECTRUM, strict=True))
    name, heading = "[red]$\\x{$.csv", "=Länge $\\x{$ (µm);counts;error\n"
    Path(name).write_text(heading + rows.replace(".", ","), "latin-1")
    options = "--psf 3 --method wiener --samples 0 --json -o out.fits --report out.svg"
    result = run("deconvolve", name, *options.split())
    expected = rd.deconvolve(SPECTRUM, 3, method="wiener", sigma=np.full(40, 2.0))
    assert json.loads(result.stdout) == expected.to_dict()
    header = fits.getheader("out.fits")
    assert [header[key] for key in ("CRVAL1", "CDELT1")] == pytest.approx([500, 0.5])
    assert header["CNAME1"].encode().decode("unicode_escape") == "=Länge $\\x{$"
    assert name in Path("out.svg").read_text("utf-8")


def test_a_pipelines_file_needs_no_options():
    data, errors, flags = np.where(X == 9, 60.0, SPECTRUM), 1.5 + X / 40, 16 * (X == 9)
    planes = {"SCI": data, "ERR": errors, "DQ": flags}
    hdus = [fits.ImageHDU(values, name=name) for name, values in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto("a.fits")
    result = run("deconvolve", "a.fits", "--psf", "3", "--method", "wiener", "--json")
    expected = rd.deconvolve(data, 3, method="wiener", sigma=errors, mask=flags > 0)
    assert json.loads(result.stdout) == expected.to_dict()


def test_a_name_that_is_not_utf8_can_be_shown():
    assert common.printable(os.fsdecode(b"caf\xe9\x07.csv")).encode() == rb"caf\udce9\x07.csv"


def test_a_colour_array_is_drawn_with_its_first_row_on_top():
    picture = np.random.default_rng(0).normal(9, 1, (8, 9, 3))
    figure = rd.deconvolve(picture, np.ones((1, 1)), method="wiener", sigma=1).plot("", Figure())
    assert [axes.yaxis_inverted() for axes in figure.axes if axes.images] == [True] * 4
