import json

import numpy as np
import pytest
import typer
from astropy.io import fits
from scipy import sparse
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli.solve import solve

APP = typer.Typer()
APP.command()(solve)

TIMES, RATES = np.linspace(0, 4, 60), np.geomspace(0.1, 30, 24)
MATRIX = np.exp(-np.outer(TIMES, RATES))
TRUTH = 100 * np.exp(-(np.log(RATES / 2) ** 2))
SIGMA = np.linspace(0.5, 1, 60)
DATA = MATRIX @ TRUTH + SIGMA * np.random.default_rng(0).standard_normal(60)
LATE = TIMES > 3
COVARIANCE = 0.5 ** abs(np.subtract.outer(np.arange(60), np.arange(60)))


def run(line):
    return CliRunner().invoke(APP, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arrays = {"matrix": MATRIX, "turned": MATRIX.T, "data": DATA, "covariance": COVARIANCE}
    for name, values in arrays.items():
        np.save(name, values)
    np.savetxt("sigma.txt", SIGMA)
    np.savetxt("data.csv", np.c_[TIMES, DATA, SIGMA, LATE], "%.17g", ",", header="t,G,error,late")


def wiener(covariance, keep=slice(None), level=0):
    gain = 400 * MATRIX[keep].T
    return gain @ np.linalg.solve(
        MATRIX[keep] @ gain + covariance[keep][:, keep], DATA[keep] - level
    )


def solved(arguments):
    result = run(f"{arguments} --variance 400 -o out.npy")
    assert result.exit_code == 0, result.output
    return np.load("out.npy")


def test_nothing_but_the_two_files_is_needed(tmp_path):
    result = run("matrix.npy data.csv -o out.fits --report out.png --json --samples 4")
    record, post = json.loads(result.stdout), rd.load("out.fits")
    assert (result.exit_code, record["noise_scale"], record["count"]) == (0, 1, 60)
    assert abs(post.estimate - TRUTH).sum() < 0.1 * TRUTH.sum()
    assert post.log_evidence == record["log_evidence"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["m.fits", "m.npz", "m.txt", "m.csv"])
def test_every_form_of_matrix(name, tmp_path):
    fits.writeto("m.fits", MATRIX)
    sparse.save_npz("m.npz", sparse.csr_array(MATRIX))
    np.savetxt("m.txt", MATRIX)
    rows = [["", *range(24)], *([n, *row] for n, row in enumerate(MATRIX.tolist()))]
    labelled = "\n".join(";".join(map(str, row)) for row in rows)
    (tmp_path / "m.csv").write_text(labelled.replace(".", ","))
    np.testing.assert_allclose(solved(f"{name} data.csv"), wiener(np.diag(SIGMA**2)), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("data.npy --sigma sigma.txt", wiener(np.diag(SIGMA**2))),
        ("data.csv --y 2 --sigma-column 3", wiener(np.diag(SIGMA**2))),
        ("data.csv --y g --sigma ERROR --mask late", wiener(np.diag(SIGMA**2), ~LATE)),
        ("data.csv --sigma 2 --background 1.5", wiener(4 * np.eye(60), level=1.5)),
        ("data.csv --covariance covariance.npy", wiener(COVARIANCE)),
    ],
)
def test_every_form_of_errors(arguments, expected):
    np.testing.assert_allclose(solved(f"matrix.npy {arguments}"), expected, atol=1e-5)


def test_an_image():
    image = solved("matrix.npy data.npy --sigma 1 --shape 4 6")
    np.testing.assert_allclose(image, wiener(np.eye(60)).reshape(4, 6), atol=1e-5)


def test_counts_under_an_entropy(rng):
    np.save("counts.npy", counts := rng.poisson(MATRIX @ TRUTH))
    run("matrix.npy counts.npy --noise poisson --prior entropy --model 10 --alpha 0.1 -o out.npy")
    found = np.load("out.npy")
    pull = MATRIX.T @ (counts / (MATRIX @ found) - 1)
    np.testing.assert_allclose(pull, 0.1 * np.log(found / 10), atol=1e-3)


def test_one_wild_datum_is_left_out():
    np.save("wild.npy", DATA * np.where(np.arange(60) == 9, 1000, 1))
    record = json.loads(run("matrix.npy wild.npy --sigma sigma.txt --json").stdout)
    assert (record["outliers"], record["count"], record["noise_scale"]) == (1, 59, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("turned.npy data.npy", "transposing"),
        ("data.npy data.npy", "rows and columns"),
        ("absent.npz data.npy", "no such file"),
        ("matrix.npy data.csv --y flux", "2 'G'"),
        ("matrix.npy data.npy --sigma matrix.npy", "has shape (60, 24)"),
        ("matrix.npy data.npy --sigma 1 --covariance covariance.npy", "only one"),
        ("matrix.npy data.npy --sigma 1 --noise poisson", "its own errors"),
        ("matrix.npy data.npy --prior entropy", "--model"),
        ("matrix.npy data.npy --model 1 --method mem", "not both"),
        ("matrix.npy data.npy --shape 5 5", "takes 24 elements"),
        ("matrix.npy data.npy -o data.npy --overwrite", "is an input"),
    ],
)
def test_bad_input_gets_one_sentence(line, message):
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
