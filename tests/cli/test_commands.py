import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from scenes import blobs, blurred, gaussian_psf, observe, rms
from typer.testing import CliRunner

import retrodict as rd
from retrodict.cli import app

pytestmark = pytest.mark.usefixtures("few_draws")

PSF = gaussian_psf()
SCENE = blobs((30, 40))
DATA = observe(SCENE, PSF)
QUICK = "deconvolve data.fits --psf psf.fits --method wiener"


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 2.0}
    header |= {"CRPIX1": 7.0, "CRPIX2": 20.0, "CDELT1": -0.001, "CDELT2": 0.002, "BUNIT": "Jy"}
    fits.writeto("data.fits", DATA, fits.Header(header), checksum=True)
    fits.writeto("psf.fits", PSF)


def test_fits_in_and_out_with_coordinates_units_and_a_report():
    result = run(
        "deconvolve data.fits --psf psf.fits --sigma 1 "
        "-o out.fits --report out.png --json --samples 2"
    )
    assert result.exit_code == 0
    expected = rd.deconvolve(DATA, PSF, sigma=1)
    assert json.loads(result.stdout) == expected.to_dict()
    np.testing.assert_array_equal(fits.getdata("out.fits"), expected.estimate)
    for extension in (0, "ERROR"):
        header = fits.getheader("out.fits", extension)
        assert WCS(header).wcs_pix2world(6, 19, 0) == pytest.approx([150, 2])
        assert (header["BUNIT"], header["CDELT2"], "CHECKSUM" in header) == ("Jy", 0.002, False)
    assert iio.imread("out.png").std() > 20


def test_a_stack_keeps_its_voxel_size_and_its_channels():
    psf, scene = gaussian_psf(2.5, 7, 3), blobs((10, 16, 18))
    stack = np.stack([observe(scene, psf), observe(2 * scene, psf)], axis=1).astype(np.float32)
    notes = {"axes": "ZCYX", "spacing": 0.3, "unit": "um"}
    tifffile.imwrite("stack.tif", stack, imagej=True, resolution=(8, 8), metadata=notes)
    np.save("psf.npy", psf)
    assert run("deconvolve stack.tif --psf psf.npy --method wiener -o out.tif").exit_code == 0
    for name in ("out_error.tif", "out.tif"):
        with tifffile.TiffFile(name) as tiff:
            assert (tiff.series[0].axes, tiff.pages.first.resolution) == ("ZCYX", (8, 8))
            assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (0.3, "um")
            values = tiff.asarray()
    assert rms(values[:, 1] - 2 * scene) < 0.7 * rms(stack[:, 1] - 2 * scene)
    tifffile.imwrite(
        "few.tif", stack[:3, :, :5, :6], imagej=True, resolution=(8, 8), metadata=notes
    )
    run("deconvolve few.tif --psf 1 --sigma 1 --method wiener -o out.fits --samples 0")
    assert [fits.getval("out.fits", f"CDELT{n}") for n in (1, 2, 4)] == [0.125, 0.125, 0.3]


def test_a_colour_png():
    iio.imwrite("photo.png", np.dstack([DATA, DATA / 2, DATA[::-1]]).round().astype(np.uint8))
    assert run("deconvolve photo.png --psf psf.fits --method wiener -o out.tif").exit_code == 0
    estimate = tifffile.imread("out.tif")
    assert rms(estimate[::-1, :, 2] - SCENE) < 0.7 * rms(DATA - SCENE)


def test_exposures_and_axes_of_length_one():
    sharp = gaussian_psf(2, 7)
    fits.writeto("a.fits", DATA[None, None])
    fits.writeto("b.fits", observe(SCENE, sharp, 2, seed=1)[None, None])
    fits.writeto("sharp.fits", sharp[None, None])
    result = run(
        "deconvolve a.fits b.fits --psf psf.fits --psf sharp.fits "
        "--sigma 1 --sigma 2 -o out.npy --method wiener --json"
    )
    assert json.loads(result.stdout)["count"] == 2 * DATA.size
    assert np.load("out.npy").shape == (1, 1, *DATA.shape)
    assert rms(np.load("out.npy") - SCENE) < 0.4 * rms(DATA - SCENE)


def test_an_exposure_changes_the_unit(rng):
    fits.writeto(
        "counts.fits", rng.poisson(5 * blurred(SCENE, PSF) + 2), fits.Header({"BUNIT": "count"})
    )
    fits.writeto("time.fits", np.full(SCENE.shape, 5.0), fits.Header({"BUNIT": "s"}))
    run(
        "deconvolve counts.fits --psf psf.fits --background 2 --exposure time.fits "
        "--method mem -o out.fits --samples 0"
    )
    assert fits.getval("out.fits", "BUNIT") == "count / (s)"
    assert fits.getdata("out.fits").sum() == pytest.approx(SCENE.sum(), rel=0.02)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("deconvolve absent.fits --psf psf.fits", "no such file"),
        ("deconvolve junk.fits --psf psf.fits", "Cannot read junk.fits"),
        ("deconvolve data.fits --psf zero.npy", "PSF is empty"),
        (f"{QUICK} --sigma psf.fits", "sigma has shape"),
        (f"{QUICK} --sigma 1 --sigma 2", "given 2 times"),
        (f"{QUICK} --mask 1", "no valid data"),
        ("deconvolve data.fits --psf moffat", "needs --fwhm"),
        ("deconvolve data.fits --psf 3,,2", "numbers with commas"),
        ("deconvolve data.fits --psf widefield --na 1.4 --voxel 0.1", "give wavelength"),
        (f"{QUICK} --na 1.4", "no use for --na"),
        (f"{QUICK} --kernel tophat", "no use for the kernel"),
        (f"{QUICK} --oversample twice", "--oversample takes numbers"),
        (f"{QUICK} --alpha soft", "Alpha must be"),
        (f"{QUICK} -o junk.fits", "--overwrite"),
        (f"{QUICK} -o data.fits --overwrite", "never replaced"),
        (f"{QUICK} -o link.fits --overwrite", "never replaced"),
        (f"{QUICK} -o out.fits --report data.fits --overwrite", "a report is"),
        (f"{QUICK} -o nowhere/out.fits", "does not exist"),
        (f"{QUICK} -o out.jpg", "must end in"),
    ],
)
def test_bad_input_is_one_sentence_and_changes_nothing(line, message):
    Path("junk.fits").write_text("not an image")
    Path("link.fits").symlink_to("psf.fits")
    np.save("zero.npy", np.zeros((3, 3)))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "psf", "options"),
    [
        ("4 --refine", 4, {"refine": True}),
        ("4,3 --saturation 60 --no-correlated", (4, 3), {"saturation": 60}),
        ("moffat --fwhm 4 --beta 3", rd.MoffatPSF(4, 3), {}),
        ("4 --gain 0.1 --offset 5 --read-noise 1", 4, {"gain": 0.1, "offset": 5, "read_noise": 1}),
        (
            "confocal --na 1.2 --wavelength 520 --excitation 488 --pinhole 2 --voxel 0.05",
            rd.ConfocalPSF(1.2, 520, excitation=488, pinhole=2),
            {"voxel": 0.05},
        ),
    ],
)
def test_options_mean_what_they_do_in_python(line, psf, options):
    result = run(f"deconvolve data.fits --method wiener --json --psf {line}")
    assert (
        json.loads(result.stdout) == rd.deconvolve(DATA, psf, method="wiener", **options).to_dict()
    )


def test_an_oversampled_result_has_finer_coordinates_and_a_report():
    line = "deconvolve data.fits --psf 4 --method wiener --oversample 2 --samples 0"
    assert run(f"{line} -o out.fits --report out.png").exit_code == 0
    assert WCS(fits.getheader("out.fits")).wcs_pix2world(12.5, 38.5, 0) == pytest.approx([150, 2])
    post = rd.load("out.fits")
    assert (post.estimate.shape, post.residuals.shape) == ((60, 80), (30, 40))
    assert post.estimate.sum() == pytest.approx(DATA.sum(), rel=0.01)


def test_each_channel_of_an_ome_file_gets_its_own_psf():
    scene = blobs((20, 22))
    psfs = [rd.WidefieldPSF(1.2, w).draw(scene.shape, 0.08) for w in (450, 700)]
    notes = {"axes": "CYX", "Channel": {"EmissionWavelength": [450, 700]}}
    notes |= {"PhysicalSizeX": 0.08, "PhysicalSizeY": 0.08}
    tifffile.imwrite("in.ome.tif", np.array([observe(scene, psf) for psf in psfs]), metadata=notes)
    for name, psf in zip("ab", psfs, strict=True):
        np.save(f"{name}.npy", psf)
    line = "deconvolve in.ome.tif --method wiener"
    run(f"{line} --psf widefield --na 1.2 -o model.fits --samples 0")
    run(f"{line} --psf a.npy --psf b.npy -o files.ome.tif")
    post, files = rd.load("model.fits"), rd.read_image("files.ome.tif")
    np.testing.assert_allclose(post.estimate, files.values, atol=0.05)
    assert post.metadata.emission == files.metadata.emission == (450, 700)


def test_overwrite_replaces_an_output():
    Path("out.fits").write_text("old")
    assert run(f"{QUICK} -o out.fits --overwrite --samples 0").exit_code == 0
    assert rd.load("out.fits").method == "wiener"


def test_a_fit_that_does_not_converge_says_so_and_fails():
    result = run(f"{QUICK} --max-iterations 1 --json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["converged"] is False
    assert "did not converge" in result.stderr


def test_the_demo_sharpens_its_scene():
    result = run("demo here")
    assert result.exit_code == 0
    assert "look like noise" in result.stdout
    truth, data, estimate = (fits.getdata(f"here/{n}.fits") for n in ("truth", "data", "result"))
    assert rms(estimate - truth) < 0.9 * rms(data - truth)
    assert Path("here/report.png").is_file()
    assert run("demo here").exit_code == 2
