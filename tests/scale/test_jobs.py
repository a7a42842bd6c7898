"""Saving, resuming, batches and clusters."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from distributed import LocalCluster
from scenes import blobs, gaussian_psf, observe, rms
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app
from retrodict.inference import uncertainty
from retrodict.io import stored
from retrodict.scale.footprint import footprint
from retrodict.scale.tile import Tile

PSF = gaussian_psf(2, 7)
SCENE = blobs((20, 200))
DATA = observe(SCENE, PSF)
QUICK = "deconvolve --psf psf.npy --method wiener"


def run(line):
    return CliRunner().invoke(app, f"{QUICK} {line}".split(), catch_exceptions=False)


def needs(shape):
    return footprint("wiener", 1, 1, PSF.shape, (1, 1), on_gpu=False)(shape)


def tiled(data=DATA, **options):
    return rd.deconvolve(data, PSF, method="wiener", tile=70, **options)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(uncertainty, "draws_for", lambda size: 2)
    fits.writeto("data.fits", DATA, fits.Header({"BUNIT": "Jy"}))
    np.save("psf.npy", PSF)


@pytest.fixture
def fitted(monkeypatch):
    """The tiles that get fitted. If the list starts with None, the third is interrupted."""
    tiles, solve = [], Tile.solve

    def spy(self, part, **options):
        if len(tiles) == 3 and tiles[0] is None:
            tiles.clear()
            raise KeyboardInterrupt
        tiles.append(self.index)
        return solve(self, part, **options)

    monkeypatch.setattr(Tile, "solve", spy)
    with dask.config.set(scheduler="synchronous"):
        yield tiles


def test_every_format_holds_the_same_tiles(monkeypatch):
    monkeypatch.setattr(stored, "SLAB", 1500)
    post = tiled(DATA.astype(np.float32))
    for name in ("out.fits", "out.tif", "out.npy", "out.zarr", "out.ome.zarr"):
        post.save(name)
    pairs = [
        (fits.getdata("out.fits", checksum=True), fits.getdata("out.fits", "ERROR")),
        (tifffile.imread("out.tif"), tifffile.imread("out_error.tif")),
        (np.load("out.npy"), np.load("out_error.npy")),
        (zarr.open("out.zarr/estimate"), zarr.open("out.zarr/error")),
        (zarr.open("out.ome.zarr/0"), zarr.open("out.ome.zarr/error/0")),
    ]
    for estimate, error in pairs:
        np.testing.assert_array_equal([estimate[:], error[:]], [post.estimate, post.std()])
    assert zarr.open("out.zarr").attrs["retrodict"]["count"] == DATA.size
    assert not list(Path().glob("*partial"))
    for loaded in map(rd.load, ("out.fits", "out.zarr", "out.ome.zarr")):
        np.testing.assert_array_equal([loaded.estimate, loaded.std()], [post.estimate, post.std()])
        assert (loaded.to_dict(), loaded.summary()) == (post.to_dict(), post.summary())
        assert (loaded.settings, loaded.version) == (post.settings, rd.__version__)
        assert loaded.tiles > 1


def test_the_command_tiles_by_memory_and_keeps_the_header_and_the_last_result():
    line = f"data.fits --memory {needs((20, 130))} --sigma 1 --json -o"
    record = json.loads(run(f"{line} out.fits --report out.png").stdout)
    assert (record["tiles"] > 1, record["converged"]) == (True, True)
    assert fits.getval("out.fits", "BUNIT", "ERROR") == "Jy"
    assert rms(fits.getdata("out.fits") - SCENE) < 0.7 * rms(DATA - SCENE)
    assert Path("out.png").exists()
    assert run("data.fits -o out.zarr").exit_code == 0
    assert "--overwrite" in run(f"{line} out.zarr").stderr
    assert "never replaced" in run("out.zarr -o out.zarr --overwrite").stderr
    assert run(f"{line} out.zarr --overwrite").exit_code == 0
    np.testing.assert_array_equal(rd.read_image("out.zarr").values, fits.getdata("out.fits"))
    Path("mine.zarr").mkdir()
    assert "is a folder" in run(f"{line} mine.zarr --overwrite").stderr


def test_a_grid_of_psfs_comes_from_one_file():
    psfs = [PSF, gaussian_psf(2.4, 7)]
    np.save("psf.npy", psfs)
    assert run("data.fits --psf-grid 1,2 -o out.npy").exit_code == 0
    expected = rd.deconvolve(DATA, rd.PsfGrid(psfs, (1, 2)), method="wiener").estimate
    np.testing.assert_allclose(np.load("out.npy"), expected)
    assert "needs 6 PSFs" in run("data.fits --psf-grid 2,3 -o other.npy").stderr


def damage():
    piece = next(Path().glob("*partial/*-estimate.npy"))
    piece.write_bytes(piece.read_bytes()[:-8] + bytes(8))
    return {}


@pytest.mark.parametrize(
    ("change", "refitted"),
    [(dict, 1), (damage, 2), (lambda: {"seed": 1}, 3), (lambda: {"data": DATA[::-1]}, 3)],
)
def test_an_interrupted_job_resumes_from_what_is_sound_and_its_own(fitted, change, refitted):
    # Nothing is left to learn, so only the data can tell two jobs apart.
    fixed = {"sigma": 1, "fit_scale": False, "alpha": 1.0, "spectrum": np.ones_like}
    fitted.append(None)
    with pytest.raises(KeyboardInterrupt):
        tiled(**fixed).save("out.npy")
    assert not Path("out.npy").exists()
    post = tiled(**fixed, **change())
    post.save("out.npy")
    assert len(fitted) == refitted
    np.testing.assert_array_equal(np.load("out.npy"), post.estimate)


FILES = {"a": DATA[:, 120:160], "b": DATA[:, 40:80], "c": DATA}


def batch():
    for name, values in FILES.items():
        np.save(f"{name}.npy", values)
    return "a.npy b.npy c.npy --each --boundary periodic --json -o {name}-sharp.npy"


def assert_batch_is_fitted():
    for name, values in FILES.items():
        expected = rd.deconvolve(values, PSF, method="wiener", boundary="periodic").estimate
        np.testing.assert_allclose(np.load(f"{name}-sharp.npy"), expected, rtol=1e-6)
    assert not list(Path().glob("*partial"))


def test_a_batch_goes_on_past_a_bad_file_and_resumes_there():
    line = batch()
    Path("b.npy").rename("good.npy")
    Path("b.npy").write_text("junk")
    result = run(line)
    records = json.loads(result.stdout)
    assert [(one["file"], one["converged"]) for one in records][1:] == [("b.npy", 0), ("c.npy", 1)]
    assert result.exit_code == 1
    Path("good.npy").replace("b.npy")
    assert "already exists" in run(f"{line} --sigma 2").stderr
    written = Path("a-sharp.npy").stat().st_mtime_ns
    assert json.loads(run(line).stdout)[0] == records[0]
    assert Path("a-sharp.npy").stat().st_mtime_ns == written
    assert_batch_is_fitted()


def test_a_batch_runs_in_processes_but_for_a_file_that_needs_all_the_memory(monkeypatch):
    here, save = [], rd.Posterior.save
    monkeypatch.setattr(
        rd.Posterior,
        "save",
        lambda *given, **how: here.append(given[1].name) or save(*given, **how),
    )
    assert run(f"{batch()} --workers 2 --memory {needs(DATA.shape)}").exit_code == 0
    assert here == ["c-sharp.npy"]
    assert_batch_is_fitted()


def test_a_cluster_does_the_work_and_loses_nothing_with_a_worker(monkeypatch):
    expected = tiled().estimate
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as cluster, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(Tile, "solve", None)
        there = f"--scheduler {cluster.scheduler_address}"
        job = pool.submit(run, f"data.fits --tile 70 -o out.zarr {there}")
        while not (list(Path().glob("*partial/*-error.npy")) or job.done()):
            time.sleep(0.005)
        assert not job.done()
        os.kill(killed := cluster.workers[0].pid, signal.SIGKILL)
        assert job.result().exit_code == 0
        assert cluster.workers[0].pid != killed
        np.testing.assert_allclose(zarr.open("out.zarr/estimate")[:], expected)
        assert run(f"{batch()} {there}").exit_code == 0
    assert_batch_is_fitted()
