import lensed
import lensing as benchmark
import numpy as np
import pytest
from astropy import constants, units
from astropy.coordinates import SkyCoord
from astropy.cosmology import LambdaCDM
from lensed import PLACE, galaxies

import retrodict as rd
from retrodict.methods.mass import haloes
from retrodict.tasks.lensing.distances import efficiencies

CENTRE = PLACE.real, PLACE.imag
GRID = {"shape": (21, 26), "pixel": 0.4, "centre": (0.2, 0)}


def mapped(place, e, sigma=0.1, **options):
    return rd.mass_map(
        place.real, place.imag, e.real, e.imag, sigma, **{"method": "mem"} | GRID | options
    )


@pytest.fixture(scope="module")
def found():
    return mapped(*galaxies(), method="auto")


def test_a_lens_is_found_where_it_is_with_its_mass(found):
    assert found.converged
    assert found.peak == pytest.approx(CENTRE, abs=0.3)
    mass, error = found.aperture_mass(CENTRE, 1.5, (2.5, 3))
    assert abs(mass - lensed.mass_within(1.5)) < 3 * error < 0.25 * mass
    assert set(found.evidence) == {"mem", "multiscale", "haloes"}
    assert abs(found.b_mode_excess) < 3
    assert not found.notes
    assert not found.left_out


def test_samples_errors_and_sums_agree(found):
    samples, aperture = found.samples(80), found.aperture(CENTRE, 1.5)
    assert np.tensordot(samples, aperture).std() == pytest.approx(
        found.measure(aperture)[1], rel=0.25
    )
    assert np.median(samples.std(axis=0) / found.std()) == pytest.approx(1, abs=0.15)
    one = np.zeros(found.estimate.shape)
    one[8, 15] = 1
    assert found.std()[8, 15] == pytest.approx(found.measure(one)[1], rel=0.2)


def test_the_yardstick_beats_its_target_and_many_scales_beat_one():
    problem = benchmark.cluster.problem(3)
    found = benchmark.mapped(problem)
    single, many, _ = map(problem.error, found.candidates)
    assert problem.error(found.estimate) < 0.36
    assert many < single < problem.error(benchmark.cluster.tuned_kaiser_squires(problem))
    assert found.evidence["multiscale"] > found.evidence["mem"]
    assert found.hidden.shape == (len(found.scales), 64, 64)
    assert found.hidden.min() > 0


def test_haloes_do_no_harm_to_a_ring():
    place, e = galaxies(height=0)
    grid = 0.2 + 0.4 * (np.arange(26) - 12.5 + 1j * (np.arange(21)[:, None] - 10))

    def ring(at):
        return np.subtract(*(lensed.gaussian_lens(at, 0, 0.8, width) for width in (1.5, 1.1)))

    convergence, shear = ring(place)
    found = mapped(place, e + shear / (1 - convergence.real), method="auto")
    errors = [np.std(image - ring(grid)[0].real) for image in (found.estimate, *found.candidates)]
    assert errors[0] < 1.1 * errors[2] < 0.4 * ring(grid)[0].real.std()


def test_a_halos_slopes_are_its_derivatives():
    settings = np.array([[-1.5, 6.3, 9.1, 1.0, -0.7, 0.3, -0.2]])
    for step, slope in zip(1e-6 * np.eye(7), haloes._slopes(settings, (14, 17)), strict=True):
        ahead, behind = (haloes._images(settings + s, (14, 17))[0] for s in (step, -step))
        assert slope == pytest.approx((ahead - behind) / 2e-6, abs=1e-7)


def test_the_sheet_transforms_the_map_as_the_degeneracy_says(found):
    lifted = mapped(*galaxies(), sheet=0.3)
    assert lifted.estimate == pytest.approx(0.3 + 0.7 * found.candidates[0], abs=1e-3)
    assert lifted.estimate[lifted.rim > 0].mean() == pytest.approx(0.3, abs=0.002)


def test_mass_beyond_the_field_leaves_it_nearly_empty():
    place, e = galaxies(sigma=0.03, centre=5.6 + 1j, height=0.8, width=0.5)
    found = mapped(place, e + 0.04 - 0.06j, 0.03, shape=20, centre=(0, 0), method="multiscale")
    assert found.chi2 < 1.1 * found.count
    assert found.estimate.std() < 0.01
    assert found.uniform_shear == pytest.approx((0.04, -0.06), abs=0.015)


def test_noise_is_nothing_but_still_has_errors():
    found = mapped(*galaxies(height=0), method="multiscale")
    assert not found.detected
    assert not found.estimate.any()
    assert found.to_dict()["peak"] is None
    # With n galaxies a unit of area, a disc's mass is measured to about sigma sqrt(area / n).
    assert found.aperture_mass((0, 0), 1.5)[1] == pytest.approx(0.1 * (7.07 / 14) ** 0.5, rel=0.5)


def test_no_shear_at_all_is_nothing():
    assert not mapped(galaxies()[0], np.zeros(900)).detected


def test_a_pure_e_mode_round_holes_gives_no_b_mode_but_turned_shapes_do():
    place, e = galaxies(sigma=0.05)
    holes = (abs(place - PLACE - 1) < 0.8) | (place.imag > place.real + 4)
    pure = mapped(place, np.where(holes, 0.9, e), 0.05, mask=holes)
    assert pure.left_out == {"masked": holes.sum()}
    assert pure.b_mode_excess < 2.5
    assert pure.e_mode.max() > 15
    turned = mapped(place, 1j * galaxies()[1])
    assert turned.b_mode_excess > 5
    assert turned.b_mode.max() > 8
    assert "B-mode" in turned.notes[-1]


@pytest.mark.parametrize(("centre", "sign"), [((0.01, -35), 1), ((200, 89.9), -1)])
def test_on_the_sky_the_evidence_chooses_the_sign_of_e2(centre, sign):
    ra, dec, e = lensed.on_the_sky(*galaxies(), centre)
    found = rd.mass_map(ra=ra, dec=dec, e1=e.real, e2=sign * e.imag, method="mem")
    truth = SkyCoord(*lensed.on_the_sky(np.array(PLACE), 0, centre)[:2], unit="deg")
    row, column = np.unravel_index(found.estimate.argmax(), found.estimate.shape)
    assert found.wcs.pixel_to_world(column, row).separation(truth).arcmin < 0.35
    assert found.choices["e2 negated"] == (sign < 0)
    assert found.choices["log odds of sign"] > 20
    assert found.noise_scale == pytest.approx(0.1, rel=0.06)
    assert found.b_mode_excess < 3


def test_in_plain_axes_the_wrong_sign_is_only_reported():
    place, e = galaxies()
    wrong, mended = (mapped(place, e.conj(), flip_e2=flip) for flip in ("auto", True))
    assert not wrong.choices["e2 negated"]
    assert "other sign of e2" in wrong.notes[0]
    assert mended.peak == pytest.approx(CENTRE, abs=0.3)


def test_bad_rows_are_left_out_and_counted():
    place, e = galaxies(sigma=0.04, height=0.1)
    clean, sigma = mapped(place[6:], e[6:], 0.04), np.full(900, 0.04)
    e[:4], sigma[4], place[5] = [np.nan, 1.2, 1000j, 0.95], 0, 99
    given = e.copy()
    found = mapped(place, e, sigma)
    assert np.array_equal(e, given, equal_nan=True)
    assert sorted(found.left_out.values()) == [1, 1, 2, 2]
    assert (found.missing, found.outliers.sum()) == (5, 1)
    assert np.isnan(found.residuals).nonzero()[0].tolist() == list(range(6))
    assert found.estimate == pytest.approx(clean.estimate, abs=2e-3)


def test_galaxies_detected_twice_count_once():
    place, e = galaxies(sigma=0.2)
    found = mapped(np.r_[place, place[:90] + 0.01], np.r_[e, e[:90] + 0.01], 0.2)
    assert found.left_out["repeats of a neighbour"] == pytest.approx(90, abs=8)


@pytest.mark.parametrize("factor", [0.5, 3])
def test_wrong_errors_are_rescaled(factor):
    found = mapped(*galaxies(), 0.1 * factor)
    assert found.noise_scale == pytest.approx(1 / factor, rel=0.06)
    assert "refute" in found.notes[0]


def test_distortions_and_other_units_give_the_same_map(found):
    place, e = galaxies()
    chi = 2 * e / (1 + abs(e) ** 2)
    other = mapped(60 * place, chi, pixel=24, centre=(12, 0), unit="arcsec", distortion=True)
    assert other.estimate == pytest.approx(found.candidates[0], abs=1e-3)


def test_a_grid_with_empty_cells(rng):
    place = 0.3 * (np.arange(31) - 15 + 1j * (np.arange(24)[:, None] - 11.5))
    (convergence, shear), counts = lensed.gaussian_lens(place), rng.poisson(2, place.shape)
    noise = rng.normal(size=(*place.shape, 2)) @ [0.05, 0.05j] / np.sqrt(counts.clip(1))
    e = np.where(counts, shear / (1 - convergence) + noise, 0)
    found = rd.mass_map(e1=e.real, e2=e.imag, weight=counts, pixel=0.3, method="mem")
    assert found.noise_scale == pytest.approx(0.05, rel=0.1)
    assert np.std(found.estimate - convergence) < 0.15 * convergence.std()
    assert found.missing == np.sum(counts == 0)


def test_redshifts_give_solar_masses(rng):
    cosmology, redshift = LambdaCDM(70, 0.3, 0.5), rng.uniform(0.2, 2, 900)
    lens, far = (cosmology.angular_diameter_distance(z) for z in (0.4, redshift))
    # In an open universe, distances across the sky are hyperbolic sines of those along it.
    curve = cosmology.hubble_distance / np.sqrt(cosmology.Ok0)
    apart = cosmology.comoving_distance(redshift) - cosmology.comoving_distance(0.4)
    between = curve * np.sinh((apart / curve).value).clip(0) / (1 + redshift)
    inverse = 4 * np.pi * constants.G / constants.c**2 * lens * between / far
    inverse = (inverse / (lens * np.radians(1 / 60)) ** 2).to_value(1 / units.M_sun)
    assert efficiencies(0.4, redshift, cosmology) == pytest.approx(inverse, rel=2e-3, abs=0)

    place, e = galaxies(sigma=0.05, efficiency=inverse / inverse.max())
    found = mapped(place, e, 0.05, redshift=redshift, lens_redshift=0.4, cosmology=cosmology)
    mass, _ = found.aperture_mass(CENTRE, 1.5, (2.5, 3))
    assert mass == pytest.approx(lensed.mass_within(1.5) / inverse.max(), rel=0.08)
    assert found.left_out == {"not behind the lens": np.sum(redshift <= 0.4)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"e2": np.zeros(5)}, "e2 has shape"),
        ({"e2": None}, "both e1 and e2"),
        ({"ra": np.zeros(900)}, "Give x and y"),
        ({"y": np.zeros(900)}, "on a line"),
        ({"unit": "furlong"}, "unit of angle"),
        ({"method": "pixon"}, "must be one of"),
        ({"width": 1}, "method mem"),
        ({"sheet": 1}, "sheet"),
        ({"flip_e2": "yes"}, "flip_e2"),
        ({"pixel": 1e-4}, "pixels a side"),
        ({"centre": (50, 0), "shape": 20, "pixel": 0.3}, "900 are outside the map"),
        ({"e1": np.full(900, 5)}, "900 are failed shapes"),
        ({"lens_redshift": 0.3}, "galaxies' too"),
        ({"lens_redshift": 2, "redshift": 1}, "behind the lens"),
    ],
)
def test_bad_input_is_named(options, message):
    place, e = galaxies()
    with pytest.raises(ValueError, match=message):
        rd.mass_map(**{"x": place.real, "y": place.imag, "e1": e.real, "e2": e.imag} | options)


def test_an_aperture_must_lie_on_the_map(found):
    assert found.aperture((0.13, 0.3), 0.9).sum() == pytest.approx(np.pi * 0.81, rel=0.005)
    with pytest.raises(ValueError, match="leaves the map"):
        found.aperture_mass((4, 0), 2)
    with pytest.raises(ValueError, match="rising radii"):
        found.aperture_mass((0, 0), 2, (1, 3))


real = pytest.mark.skipif(not benchmark.DATA.is_dir(), reason="../shared/data is absent")


@real
@pytest.mark.parametrize("name", ["abell2744", "macs0416", "macs0717"])
def test_a_hubble_cluster_peaks_where_it_was_measured(name):
    found = rd.mass_map(benchmark.observed(name), method="mem")
    assert benchmark.miss(found, name) < 15
    assert not found.choices["e2 negated"]


@real
def test_cosmos_shows_its_cluster():
    found = rd.mass_map(
        benchmark.observed("cosmos"), centre=(150, 2.4), shape=50, pixel=0.7, method="mem"
    )
    assert benchmark.miss(found, "cosmos") < 60
