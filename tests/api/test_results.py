import dataclasses
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from matplotlib.figure import Figure
from scenes import blobs, disc, gaussian_psf, observe

import retrodict as rd

PSF = gaussian_psf()
DATA = observe(blobs((30, 36), sky=0), PSF)
PART = DATA[4:14, 19:31]
MATRIX = np.random.default_rng(0).random((12, 7))
KINDS = {
    "mem": cache(
        lambda: rd.deconvolve(np.where(DATA[3, 3] == DATA, np.nan, DATA), PSF, method="mem")
    ),
    "colour": lambda: rd.deconvolve(np.dstack([PART, 2 * PART, PART + 9]), PSF, method="wiener"),
    "exposures": lambda: rd.deconvolve([PART, PART + 0.1], PSF, method="wiener"),
    "volume": lambda: rd.deconvolve(
        np.array([DATA[:12, :9]] * 5), np.ones((3, 3, 3)), sigma=1, method="wiener"
    ),
    "complex": lambda: rd.infer(
        MATRIX, rd.GaussianNoise(MATRIX[:, 0] * (5 + 9j), 0.1), rd.SignedEntropy(1)
    ),
    "counts": lambda: rd.infer(MATRIX, rd.PoissonNoise(np.arange(12)), rd.Entropy(1), 1),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_survives_a_file_and_can_be_drawn(tmp_path, kind):
    post = KINDS[kind]()
    post.save(tmp_path / "result.fits", samples=3)
    loaded = rd.load(tmp_path / "result.fits")
    for field in dataclasses.fields(post):
        before, after = getattr(post, field.name), getattr(loaded, field.name)
        if field.name == "path" and before is not None:
            np.testing.assert_equal(vars(before), vars(after))
        elif field.name != "_source":
            assert type(before) is type(after)
            np.testing.assert_equal(before, after)
    np.testing.assert_array_equal(loaded.std(), post.std())
    np.testing.assert_array_equal(loaded.samples(3), post.samples(3))
    assert loaded.summary() == post.summary()
    assert json.loads(json.dumps(post.to_dict())) == loaded.to_dict()
    titles = " ".join(axes.get_title() for axes in loaded.plot("$\\bad{", Figure()).axes)
    assert all(word in titles for word in ("Data", "Estimate", "Error", "Residuals", "alpha"))


def test_a_loaded_result_measures_with_its_samples(tmp_path):
    post, aperture = KINDS["mem"](), disc(DATA.shape, (9, 25), 4)
    post.save(tmp_path / "result.fits", samples=80)
    loaded = rd.load(tmp_path / "result.fits")
    assert loaded.measure(aperture)[0] == post.measure(aperture)[0]
    assert loaded.measure(aperture)[1] == pytest.approx(post.measure(aperture)[1], rel=0.3)
    assert loaded.samples(80).min() >= 0
    with pytest.raises(ValueError, match="saved with 80 samples"):
        loaded.samples(81)


def test_a_file_of_format_1_opens():
    """It holds the fit of a unit Gaussian prior to the data 1, 2, 3, whose errors are 1."""
    post = rd.load(Path(__file__).with_name("format-1.fits"))
    np.testing.assert_allclose(post.estimate, [0.5, 1, 1.5])
    np.testing.assert_allclose(post.std(), np.sqrt(0.5))
    assert (post.good, post.chi2) == pytest.approx((1.5, 3.5))
    assert post.samples(4).shape == (4, 3)
    assert post.log_evidence == pytest.approx(-1.5 * np.log(4 * np.pi) - 3.5)


def test_files_that_are_not_results_are_refused(tmp_path):
    path = tmp_path / "result.fits"
    KINDS["counts"]().save(path)
    whole = path.read_bytes()
    fits.setval(path, "RDFORMAT", value=99)
    with pytest.raises(ValueError, match="upgrade retrodict"):
        rd.load(path)
    path.write_bytes(whole[:6000])
    with pytest.raises(ValueError, match="cut short"):
        rd.load(path)
    fits.writeto(path, DATA, overwrite=True)
    with pytest.raises(ValueError, match="not a result"):
        rd.load(path)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fail(self, path, **options):
        path.write_text("half")
        raise OSError("disk full")

    post, path = KINDS["counts"](), tmp_path / "result.fits"
    path.write_text("old")
    with pytest.raises(ValueError, match="already exists"):
        post.save(path)
    monkeypatch.setattr(fits.HDUList, "writeto", fail)
    with pytest.raises(OSError, match="disk full"):
        post.save(path, overwrite=True)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.fits", "old")]


def test_a_result_is_immutable():
    post = KINDS["counts"]()
    with pytest.raises(dataclasses.FrozenInstanceError):
        post.alpha = 2
    with pytest.raises(ValueError, match="read-only"):
        post.estimate[0] = 0
    with pytest.raises(ValueError, match="aperture has shape"):
        post.measure(np.ones(8))


def test_the_command_line_loads_no_numerical_library_until_it_works():
    code = (
        "import sys, retrodict.cli; sys.exit(any(m in sys.modules for m in ('numpy', 'astropy')))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_task_loads_no_other_and_a_module_never_hides_its_function():
    code = (
        "import sys, retrodict as rd, retrodict.api.infer\n"
        "from retrodict import api; rd.fit_lines\n"
        "assert not {'retrodict.api.separate', 'retrodict.api.lensing'} & set(sys.modules)\n"
        "assert all(callable(getattr(api, name)) for name in api.__all__)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
