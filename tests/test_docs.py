import re
from functools import partial
from pathlib import Path

import numpy as np
import observed
import pytest
import tifffile
from scenes import blobs, disc, gaussian_psf, observe

import retrodict as rd

ROOT = Path(__file__).parents[1]


def names_for_the_pages():
    psf, scene = gaussian_psf(), blobs((24, 28))
    return {
        "psf": psf,
        "first_psf": psf,
        "second_psf": psf,
        "aperture": disc(scene.shape, (7, 20), 4),
        "data": observe(scene, psf),
        "first": observe(scene, psf),
        "second": observe(scene, psf, 2.5, 1),
    }


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/deconvolve.md", "docs/methods.md", "docs/inference.md", "docs/scale.md"],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = names_for_the_pages() | ({"rd": rd} if "methods" in page else {})
    for block in examples(page):
        exec(block, names)
    assert names["post"].converged
    assert names["error"] > 0


@pytest.mark.parametrize("page", ["docs/noise.md", "docs/psf.md", "docs/microscopy.md"])
def test_the_examples_of_noise_and_psfs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # These pages are about what goes into a method, so the quickest will do.
    monkeypatch.setattr(rd, "deconvolve", partial(rd.deconvolve, method="wiener"), raising=False)
    names, stack = names_for_the_pages(), observe(blobs((4, 12, 14)), gaussian_psf(2, 5, 3))
    names |= {"rd": rd, "stack": stack, "fine_psf": gaussian_psf(8, 25)}
    names["field"] = observe(np.pad(np.kron(np.ones((2, 2)), np.pad([[5e3]], 16)), 4), names["psf"])
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 1.0}
    described = {"axes": "CZYX", "Channel": {"EmissionWavelength": [460, 520]}, **sizes}
    tifffile.imwrite(
        "cells.ome.tif", np.array([stack] * 2), photometric="minisblack", metadata=described
    )
    tifffile.imwrite("bead.tif", gaussian_psf(4, 11, 3))
    for block in examples(page):
        exec(block, names)
        assert names["post"].converged


def test_the_example_of_a_table_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in examples("docs/tables.md"):
        exec(block, names)
    assert names["table"].names == ("Time", "Signal")


def test_the_examples_of_observations_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    observed.write_rhessi("flare.fits")
    observed.write_counts("events.fits")
    names = {}
    for block in examples("docs/observations.md"):
        exec(block, names)
    found = names["found"]
    assert (found.x, found.y) == pytest.approx(observed.FLARE, abs=0.5)


def test_the_example_of_continuation_runs():
    names = {}
    for block in examples("docs/solve.md"):
        exec(block, names)
    assert abs(names["filling"] - 0.5) < 3 * names["error"] < 0.01


@pytest.mark.parametrize("page", ["atoms", "decays", "lines", "sources"])
def test_the_examples_of_atoms_run(page):
    names = {}
    for block in examples(f"docs/{page}.md"):
        exec(block, names)
    assert names["found"].converged


def test_the_example_of_the_microwave_sky_runs():
    names = {}
    for block in examples("docs/sky.md"):
        exec(block, names)
    assert names["miss"] < 0.05 * names["cmb"].estimate.std()


def test_the_example_of_a_masked_sky_runs():
    names = {}
    for block in examples("docs/masked.md"):
        exec(block, names)
    error, galaxy = names["error"], names["galaxy"]
    assert error[galaxy].mean() > 1.5 * error[~galaxy].mean()
