from functools import cache
from types import SimpleNamespace

import healpy as hp
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.linalg import cho_factor, cho_solve
from scipy.special import sph_harm_y

import retrodict as rd
from retrodict.operators.harmonics import Sphere
from retrodict.operators.rings import weighted_products

FWHM = 240


def real_harmonics(lmax, theta, phi):
    """[pixel, mode], from SciPy, in order of multipole."""
    rings, ring = np.unique(theta, return_inverse=True)
    columns = []
    for ell in range(lmax + 1):
        profiles = sph_harm_y(ell, np.arange(ell + 1), rings[:, None], 0).real[ring]
        waves = 2**0.5 * profiles * np.exp(1j * np.arange(ell + 1) * phi[:, None])
        columns += [profiles[:, :1], waves.real[:, 1:], waves.imag[:, 1:]]
    return np.hstack(columns)


@cache
def problem(nside, lmax, seen, depth=160.0):
    """A red sky far above uneven noise, and its posterior by dense algebra."""
    rng, ell = np.random.default_rng(lmax), np.arange(lmax + 1)
    if nside:
        shape, (theta, phi) = (-1,), hp.pix2ang(nside, np.arange(12 * nside**2))
        areas = np.full(theta.shape, hp.nside2pixarea(nside))
    else:
        shape, columns = (lmax + 1, -1), 2 * lmax + 1
        cosines, weights = np.polynomial.legendre.leggauss(lmax + 1)
        theta = np.repeat(np.arccos(-cosines), columns)
        phi = np.tile(2 * np.pi * np.arange(columns) / columns, lmax + 1)
        areas = np.repeat(weights * 2 * np.pi / columns, columns)
    places = hp.ang2vec(theta, phi)
    mask = {
        "band": abs(places @ [0.3, 0.1, 0.95]) < 0.3 + 0.1 * np.sin(3 * phi),
        "patch": places @ [0.6, 0, -0.8] < 0.75,
        "holes": (places @ hp.ang2vec(*rng.random((2, 25)) * [[3.1], [6.3]]).T).max(1) > 0.985,
    }[seen]
    spectrum = 6000 / (ell * (ell + 1)).clip(1) * (ell > 1)
    sigma = np.radians(depth / 60) / np.sqrt(areas) * 2 ** places[:, 0]
    sky = real_harmonics(lmax, theta, phi)
    offsets, sky = sky[:, :4], sky * np.repeat(np.sqrt(spectrum), 2 * ell + 1)
    response = sky * np.repeat(hp.gauss_beam(np.radians(FWHM / 60), lmax), 2 * ell + 1)
    data = response @ rng.normal(size=sky.shape[1]) + sigma * rng.normal(size=len(sky))
    # The first four modes are in the data, with no prior, but not in the map.
    response[:, :4] = offsets
    whitened, target = (response / sigma[:, None])[~mask], (data / sigma)[~mask]
    precision = whitened.T @ whitened + np.diag(np.repeat(ell > 1, 2 * ell + 1))
    factor = cho_factor(precision)
    x = cho_solve(factor, target @ whitened)
    chi2 = np.sum((target - whitened @ x) ** 2)
    volume = 2 * np.log(factor[0].diagonal()).sum() - 4 * np.log(2 * np.pi)
    options = {"spectrum": spectrum, "fwhm": FWHM, "lmax": lmax, "pixel_window": False}
    options |= {n: v.reshape(shape) for n, v in {"map": data, "sigma": sigma, "mask": mask}.items()}
    return SimpleNamespace(
        options=options,
        sky=sky,
        areas=areas,
        places=places,
        mask=mask,
        mean=sky @ x,
        chi2=chi2,
        factor=factor,
        evidence=-(chi2 + x[4:] @ x[4:] + volume + np.log(2 * np.pi * sigma[~mask] ** 2).sum()) / 2,
    )


def filtered(case, **changes):
    return rd.filter_sky(**case.options | changes)


def map_error(post, case):
    return np.sqrt(
        case.areas @ (post.estimate.ravel() - case.mean) ** 2 / (case.areas @ case.mean**2)
    )


@pytest.fixture
def small():
    return problem(4, 8, "band")


@pytest.mark.parametrize(
    "kind", [(0, 26, "band"), (12, 24, "patch"), (12, 24, "holes"), (16, 22, "band")]
)
def test_the_stop_meets_its_tolerance(kind):
    case, steps = problem(*kind), []
    for tolerance in 0.1, 0.01, 1e-4:
        post = filtered(case, tolerance=tolerance)
        assert post.converged
        assert max(map_error(post, case), post.choices["map_error"]) <= tolerance
        steps.append(post.choices["iterations"])
    assert steps[0] < steps[2]
    assert post.chi2 == pytest.approx(case.chi2, abs=0.1)


def test_the_patches_save_most_of_the_steps(monkeypatch):
    case = problem(0, 26, "band")
    steps = filtered(case).choices["iterations"]
    assert filtered(case, fit_dipole=False).choices["iterations"] < 1.7 * steps
    monkeypatch.setattr("retrodict.solvers.masked.system._STIFF", np.inf)
    assert filtered(case).choices["iterations"] > 2 * steps


@pytest.mark.parametrize(("kind", "draws"), [((4, 8, "band"), 400), ((0, 26, "band"), 8)])
def test_errors_samples_and_evidence_match_the_dense_posterior(kind, draws):
    case = problem(*kind)
    post = filtered(case, draws=draws)
    covariance = cho_solve(case.factor, np.eye(case.sky.shape[1]))
    variance = np.sum(case.sky @ covariance * case.sky, axis=1)
    scatter = post.samples(draws).reshape(draws, -1) - case.mean
    for where in case.mask, ~case.mask:
        # Pixels in a gap move together, so their mean scatters much as a few would.
        rows = case.sky[where] / np.sqrt(variance[where, None])
        chance = np.sqrt(2 * np.mean((rows @ covariance @ rows.T) ** 2) / draws)
        for found in post.std().ravel() ** 2, np.mean(scatter**2, axis=0):
            assert np.mean((found / variance)[where]) == pytest.approx(1, abs=3.5 * chance)
    # In the posterior's own metric every mode has unit variance, which tests the correlations.
    modes = np.linalg.lstsq(case.sky[:, 4:], scatter.T)[0]
    metric = np.mean(modes * np.linalg.solve(covariance[4:, 4:], modes))
    assert metric == pytest.approx(1, abs=0.05)

    for aperture in case.places[:, 0] > 0.9, case.places[:, 2] > 0.5:
        value, error = post.measure(aperture.reshape(post.estimate.shape))
        pulled = aperture @ case.sky
        assert error == pytest.approx(np.sqrt(pulled @ covariance @ pulled), rel=0.01)
        assert value == pytest.approx(case.mean[aperture].sum(), abs=0.2 * error)
    assert abs(post.good - np.sum(1 - covariance.diagonal()[4:])) < 3 * post.good_error
    assert abs(post.log_evidence - case.evidence) < 3 * post.log_evidence_error + 1e-6
    assert not post.notes


def test_a_monopole_and_dipole_change_nothing(small):
    spoilt = small.options["map"] + 2.7e6 + small.places @ [3000, -1000, 500]
    assert map_error(filtered(small, map=spoilt), small) < 1e-7
    kept = filtered(small, map=spoilt, fit_dipole=False)
    assert map_error(kept, small) > 1
    assert "does not fit" in kept.summary()


def test_every_way_to_mask_and_order_gives_one_map(small):
    data, sigma = small.options["map"], small.options["sigma"]
    for changes in (
        {"map": np.where(small.mask, np.nan, data).astype(">f8")},
        {"map": np.where(small.mask, hp.UNSEEN, data)},
        {"map": np.ma.array(data, mask=small.mask)},
        {"sigma": np.where(small.mask, 0, sigma)},
        {"keep": 1.0 - small.mask},
        {"sigma": None, "depth": np.where(small.mask, np.inf, sigma * hp.nside2resol(4, True))},
    ):
        post = filtered(small, mask=None, **changes)
        assert map_error(post, small) < 1e-7
        assert post.missing == small.mask.sum()
    nested = {name: hp.reorder(small.options[name], r2n=True) for name in ("map", "sigma", "mask")}
    turned = filtered(small, nest=True, **nested)
    assert np.allclose(hp.reorder(turned.samples(1)[0], n2r=True), post.samples(1)[0])
    aperture = small.places[:, 0] > 0.5
    assert turned.measure(hp.reorder(aperture, r2n=True)) == pytest.approx(post.measure(aperture))


@pytest.mark.parametrize("unit", [1e-12, 1e7])
def test_the_unit_does_not_matter(unit):
    case = problem(0, 26, "band")
    powers = {"map": 1, "sigma": 1, "spectrum": 2}
    post = filtered(case, **{name: case.options[name] * unit**n for name, n in powers.items()})
    assert np.std(post.estimate.ravel() / unit - case.mean) < 0.01 * case.mean.std()


def test_beams_and_the_pixel_window(small):
    beam = hp.gauss_beam(np.radians(FWHM / 60), 8)
    assert map_error(filtered(small, fwhm=beam), small) < 1e-7
    assert map_error(filtered(small, pixel_window=True), small) > 0.03
    smoothed = filtered(small, fwhm_out=600).hidden
    gain = np.repeat(hp.gauss_beam(np.radians(10), 8), 2 * np.arange(9) + 1)
    assert np.allclose(smoothed, filtered(small).hidden * gain)


def test_lmax_follows_the_beam_and_power_beyond_it_is_named(small):
    assert filtered(small, lmax=None).choices["lmax"] == 8
    assert filtered(small, lmax=None, fwhm=6000).choices["lmax"] < 6
    assert "beyond lmax" in filtered(small, lmax=5).notes[0]


def test_a_result_is_saved_and_loaded(small, tmp_path):
    post = filtered(small, draws=5)
    post.save(tmp_path / "sky.fits")
    loaded = rd.load(tmp_path / "sky.fits")
    assert np.array_equal(loaded.samples(5), post.samples(5))
    assert np.array_equal(loaded.std(), post.std())
    assert loaded.summary() == post.summary()
    assert not np.allclose(filtered(small, seed=1).samples(1), post.samples(1))


def test_stopping_short_is_reported():
    with pytest.warns(rd.ConvergenceWarning, match="filter did not converge in 3"):
        post = filtered(problem(0, 26, "band"), max_iterations=3)
    assert not post.converged
    with pytest.warns(rd.ConvergenceWarning, match="errors did not converge"):
        post.samples(1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"map": np.zeros(100)}, "neither HEALPix"),
        ({"map": np.zeros((9, 9))}, "2n - 1 columns"),
        ({"mask": np.zeros(48)}, "mask has shape"),
        ({"mask": np.ones(192)}, "Only 0 pixels"),
        ({"depth": 3}, "not as both"),
        ({"sigma": -np.ones(192)}, "negative in 192"),
        ({"sigma": 1e-12, "mask": np.arange(192) > 30}, "same unit"),
        ({"fwhm": None}, "Give the beam"),
        ({"spectrum": [0, 0, 1, -1]}, "-1 at l = 3"),
        ({"spectrum": np.zeros(9)}, "no power"),
        ({"lmax": 9}, "from 2 to 8"),
        ({"tolerance": 1}, "under 1"),
        ({"draws": 0}, "`draws`"),
    ],
)
def test_bad_input_is_named(small, changes, cause):
    with pytest.raises(ValueError, match=cause):
        filtered(small, **changes)


def test_weighted_products_match_sums_over_pixels(rng):
    sphere, weight = Sphere.healpix(4, 6), rng.random(192)
    maps = np.array([sphere.apply(mode) for mode in np.eye(49)])
    assert np.allclose(weighted_products(sphere, weight, 6), maps * weight @ maps.T)


@pytest.mark.parametrize("nest", [False, True])
def test_the_report_draws_the_sphere_with_north_at_the_top(nest):
    height = hp.pix2vec(4, np.arange(192), nest=nest)[2]
    sky = 10 * height + np.random.default_rng(0).normal(size=192)
    post = rd.filter_sky(
        sky, np.full(8, 100), fwhm=0, sigma=1, nest=nest, fit_dipole=False, draws=2
    )
    (axes,) = (one for one in post.plot("", Figure()).axes if one.get_title() == "Estimate")
    south, north = np.array_split(axes.images[0].get_array(), 2)
    assert axes.images[0].origin == "lower"
    assert south.mean() < -3 < 3 < north.mean()
