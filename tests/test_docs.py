"""The README and every page of the manual: their code runs, and what they name exists."""

import re
import shlex
import sys
from functools import partial
from pathlib import Path

import numpy as np
import observed
import pytest
import strict_cupy
import tifffile
import typer
from scenes import blobs, disc, gaussian_psf, observe

import retrodict as rd
from retrodict import arrays
from retrodict.cli import app

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
COMMANDS = typer.main.get_command(app).commands
# What these pages show does not depend on the method, so the quickest will do.
BY_WIENER = {"deconvolve", "gpu", "microscopy", "noise", "psf", "uncertainty"}
# What must be true of a page's names once its blocks have run, beyond what they assert.
CLAIMS = {
    "README": "abs(flux - truth[aperture].sum()) < 3 * error < 0.1 * flux",
    "deconvolve": "abs(flux - truth[aperture].sum()) < 3 * error < 0.1 * flux",
    "ecosystem": "abs(flux - 500 * u.mJy) < 3 * error < 50 * u.mJy",
    "imaging": "image.peak == (6, -4) and abs(image.flux[0] - 100) < 3 * image.flux[1] < 10",
    "inference": "abs(amplitude - 1) < 3 * error < 0.3",
    "lensing": "abs(mass / 1.7e14 - 1) < 3 * error / 1.7e14 < 0.6",
    "masked": "error[galaxy].mean() > 1.5 * error[~galaxy].mean()",
    "methods": "abs(flux - truth[aperture].sum()) < 3 * error < 0.1 * flux",
    "observations": "np.allclose((found.x, found.y), FLARE, rtol=0, atol=0.5)",
    "operators": "abs(area - truth.sum()) < 3 * error < 1",
    "scale": "abs(flux - truth[aperture].sum()) < 3 * error < 0.1 * flux",
    "sky": "miss < 0.05 * cmb.estimate.std()",
    "solve": "abs(filling - 0.5) < 3 * error < 0.01",
    "uncertainty": "too_wide > 2 * error and peak_error > 0",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.fixture
def readers_names(tmp_path, monkeypatch):
    """The arrays that pages leave to their reader, in a folder that holds the reader's files."""
    monkeypatch.chdir(tmp_path)
    psf, truth = gaussian_psf(3, 9), blobs((24, 28))
    stack = observe(blobs((4, 12, 14)), gaussian_psf(2, 5, 3))
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 1.0}
    described = {"axes": "CZYX", "Channel": {"EmissionWavelength": [460, 520]}, **sizes}
    tifffile.imwrite(
        "cells.ome.tif", np.array([stack] * 2), photometric="minisblack", metadata=described
    )
    tifffile.imwrite("bead.tif", gaussian_psf(4, 11, 3))
    observed.write_rhessi("flare.fits")
    observed.write_counts("events.fits")
    return {
        **dict.fromkeys(["psf", "first_psf", "second_psf"], psf),
        **dict.fromkeys(["data", "first"], observe(truth, psf)),
        "second": observe(truth, psf, 2.5, 1),
        "aperture": disc(truth.shape, (7, 20), 4),
        "field": observe(np.pad(np.kron(np.ones((2, 2)), np.pad([[5e3]], 16)), 4), psf),
        "fine_psf": gaussian_psf(8, 25),
        "rd": rd,
        "stack": stack,
        "truth": truth,
    }


@pytest.mark.usefixtures("few_draws")
@pytest.mark.filterwarnings("error::retrodict.ConvergenceWarning")
@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "python")))
def test_the_python_of_a_page_runs(page, readers_names, monkeypatch):
    if page in BY_WIENER:
        monkeypatch.setitem(vars(rd), "deconvolve", partial(rd.deconvolve, method="wiener"))
    if page == "gpu":
        for name, module in strict_cupy.modules().items():
            monkeypatch.setitem(sys.modules, name, module)
        arrays.fusion._compiled.cache_clear()
        readers_names["cupy"] = sys.modules["cupy"]
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), readers_names)
    assert eval(CLAIMS.get(page, "True"), {"np": np, "FLARE": observed.FLARE}, readers_names)


def test_no_python_escapes_under_another_fence():
    for page, text in PAGES.items():
        fences = re.findall(r"^(\s*(?:```|~~~).*)", text, re.MULTILINE)
        kinds = {fence.strip("\n").split(" ")[0].removeprefix("```") for fence in fences[::2]}
        directives = {"{eval-rst}", "{include}", "{literalinclude}", "{toctree}"}
        assert kinds <= {"python", "sh", "text", *directives}, page
    assert all(blocks(page, "python") for page in [*CLAIMS, *BY_WIENER])


@pytest.mark.parametrize("page", sorted(PAGES))
def test_the_names_and_options_on_a_page_exist(page):
    assert set(re.findall(r"\brd\.([a-zA-Z]\w*)", PAGES[page])) <= set(rd.__all__)
    options = {
        name: {"--help"} | {flag for one in own.params for flag in one.opts + one.secondary_opts}
        for name, own in COMMANDS.items()
    }
    assert set(re.findall(r"`(--[\w-]+)", PAGES[page])) <= set().union(*options.values())
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    for command, rest in re.findall(r"(?:^|&& )retrodict (\w+)(.*)", script, re.MULTILINE):
        flags = {word for word in shlex.split(rest, comments=True) if re.match("--?[a-z]", word)}
        assert flags <= options[command]


def test_the_manual_leaves_nothing_out():
    assert set(re.findall(r"\(docs/(\w+)\.md\)", PAGES["README"])) == PAGES.keys() - {
        "README",
        "index",
    }
    assert set(re.findall(r":: retrodict\.(\w+)\n", PAGES["api"])) == set(rd.__all__)
    assert all(f"| `{name}` |" in PAGES["choosing"] for name in COMMANDS.keys() - {"demo"})


def test_ci_runs_the_readmes_two_command_lines():
    script = (ROOT / ".ci/run").read_text("utf-8")
    assert all(line.strip() in script for line in blocks("README", "sh")[:2])
