"""The engine of component separation, on skies whose parts are known."""

from dataclasses import replace

import numpy as np
import oracle
import pytest
from astropy import units
from astropy.modeling.physical_models import BlackBody

import retrodict as rd
from retrodict.operators.harmonics import Patch, Sphere
from retrodict.solvers.blocks import Block
from retrodict.tasks.sky.emission import EMISSIONS, Band
from retrodict.tasks.sky.records import Channels, Settings
from retrodict.tasks.sky.separation import separate

GHZ = np.array([30, 44, 70, 100, 100, 143, 217, 353, 545, 857.0])
BANDS = [Band.at(ghz) for ghz in GHZ]
DEPTHS = np.radians(np.array([140, 150, 140, 120, 50, 45, 65, 200, 2000, 9e4]) / 60)
LMAX = 64
ELL = np.arange(LMAX + 1).clip(2)
BEAMS = np.exp(-(np.outer(np.linspace(0.02, 0.008, 10), ELL) ** 2) / 2)
SPHERE = Sphere.healpix(32, LMAX)
TRUE = {"dust": {"index": 1.5, "temperature": 18.0}, "synchrotron": {"index": -2.95}}
ROOTS = {"cmb": 80 / ELL, "dust": 30 / ELL**1.3, "synchrotron": 100 / ELL**1.4}


def sky(grid=SPHERE, seed=0, scatter=0.0, extra=None, step=1):
    """The channels, and each component's map at the finest beam. Multipoles count in `step`s."""
    rng, stretch = np.random.default_rng(seed), np.arange(grid.lmax + 1) // step

    def drawn(root):
        return grid.apply(
            grid.each_mode(root[stretch] / step) * rng.standard_normal(grid.input_shape)
        )

    def blurred(image, beam):
        return grid.apply(grid.analyse(image, 3) * grid.each_mode(beam[stretch]))

    parts = {name: drawn(root) for name, root in ROOTS.items()}
    bright = np.exp(3 * np.cos(np.linspace(-3, 3, parts["dust"].size))).reshape(parts["dust"].shape)
    parts["dust"] *= bright
    shift, maps = scatter * drawn(1 / ELL) * step, []
    for band, beam, depth in zip(BANDS, BEAMS, DEPTHS / step, strict=True):
        terms = {
            n: EMISSIONS[n].through([band], **TRUE.get(n, {})) * part for n, part in parts.items()
        }
        terms["dust"] *= (band.centre / 353) ** shift
        total = sum(terms.values()) + (extra(band.centre) * bright if extra else 0)
        maps.append(
            blurred(total, beam) + depth / grid.pixel_area**0.5 * rng.standard_normal(total.shape)
        )
    noise = np.outer((DEPTHS / step) ** 2, np.ones(grid.lmax + 1))
    truth = {name: blurred(part, BEAMS[-1]) for name, part in parts.items()}
    return Channels(grid, maps, BANDS, BEAMS[:, stretch], noise), truth


def run(channels, method="auto", **settings):
    return separate(channels, Settings(channels.beams[-1], method, **settings))


def miss(found, truth, name="cmb", where=...):
    return (found.components[name].estimate() - truth[name])[where].std()


@pytest.fixture(scope="module")
def usual():
    return sky()


def test_spectra_agree_with_astropys_units():
    frequency = GHZ * units.GHz
    thermodynamic = units.thermodynamic_temperature(frequency, 2.7255 * units.K)
    dust = (BlackBody(18 * units.K)(frequency) * GHZ**1.5).to(units.K, thermodynamic).value
    found = EMISSIONS["dust"].through(BANDS, **TRUE["dust"])
    assert found / found[7] == pytest.approx(dust / dust[7], rel=1e-5)
    radio = ((GHZ / 30) ** -3 * units.K).to(
        units.Jy / units.sr, units.brightness_temperature(frequency)
    )
    found = EMISSIONS["synchrotron"].through(BANDS, index=-3)
    assert found == pytest.approx(radio.to(units.K, thermodynamic).value, rel=1e-5)
    assert EMISSIONS["sz"].through([Band.at(1), Band.at(217.5)]) == pytest.approx([-2, 0], abs=0.01)


def test_harmonics_have_healpys_power_and_polarisation(rng):
    import healpy

    for grid in SPHERE, Sphere.gauss_legendre(9, 2), Patch((9, 12), 0.01, 300, 2):
        rd.check_adjoint(grid)
    polarised, modes = Sphere.healpix(16, 20, 2), np.zeros((2, 441))
    modes[0, 25:36], modes[1, 64:81] = rng.normal(size=11), rng.normal(size=17)
    powers = healpy.anafast([np.zeros(3072), *polarised.apply(modes)], lmax=20)
    expected = np.add.reduceat(modes**2, polarised.starts[:-1], axis=1) / polarised.numbers
    assert powers[1:3] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("prior", "kind", "alpha"),
    [(rd.GaussianPrior(), "gaussian", 1), (rd.SignedEntropy(1.0), "signed", 2)],
)
def test_blocks_reach_the_dense_optimum(rng, prior, kind, alpha):
    forward, data = rng.normal(size=(5, 3)) * [10, 1, 0.3], 8 * rng.normal(size=(5, 4))
    hidden, converged = (block := Block(forward)).solve(prior, data)
    assert converged
    for found, datum in zip(hidden.T, data.T, strict=True):
        answer = oracle.solve(forward, oracle.gaussian_noise(datum, np.eye(5)), kind, 1.0, alpha)
        assert found == pytest.approx(answer.hidden, abs=0.05)
    expected = np.linalg.inv(np.eye(3) + forward.T @ forward)
    assert block.error_root @ block.error_root.T == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "fastmem", "wiener"])
def test_components_indices_and_errors(usual, method):
    channels, truth = usual
    found = run(channels, method)
    assert found.converged
    assert not found.notes
    assert found.misfits == pytest.approx(1, abs=0.25)
    assert found.choices["dust index"] == pytest.approx(1.5, abs=0.01)
    assert found.choices["dust temperature"] == pytest.approx(18, abs=0.1)
    cmb = found.components["cmb"]
    quoted = np.sqrt(np.mean(cmb.std() ** 2))
    assert miss(found, truth) < 0.01 * truth["cmb"].std()
    assert 0.5 < miss(found, truth) / quoted < 1.3
    assert (cmb.sample(1) - cmb.estimate()).std() == pytest.approx(quoted, rel=0.15)
    for name in "dust", "synchrotron":
        assert miss(found, truth, name) < 0.1 * truth[name].std()
        assert miss(found, truth, name) < 1.5 * found.components[name].std().mean()
    assert found.residual(0).std() == pytest.approx(DEPTHS[0] / SPHERE.pixel_area**0.5, rel=0.25)


def test_varying_indices_need_derivatives_and_gain_from_local_weights():
    channels, truth = sky(scatter=0.15)
    local, even, fixed = (
        run(channels),
        run(channels, "wiener"),
        run(channels, "wiener", derivatives=False),
    )
    assert miss(local, truth) < miss(even, truth) < 0.3 * miss(fixed, truth)
    assert "does not fit" in fixed.notes[0]


def test_power_spectra_are_unbiased_even_in_heavy_noise_and_under_a_mask(usual, rng):
    channels, _ = usual
    noisy = [
        m + 300 * d / SPHERE.pixel_area**0.5 * rng.standard_normal(m.shape)
        for m, d in zip(channels.maps, DEPTHS, strict=True)
    ]
    mask = abs(np.arange(12288) - 6144) < 1500
    for case in (
        replace(channels, maps=noisy, noise=9e4 * channels.noise),
        replace(channels, mask=mask),
    ):
        spectra = run(case, "wiener").spectra()
        power, error = spectra.powers["cmb", "cmb"]
        sums = (
            np.add.reduceat(v * SPHERE.numbers, spectra.edges[:-1]) for v in (ROOTS["cmb"] ** 2, 1)
        )
        deviations = ((power - np.divide(*sums)) / error)[1:]
        assert abs(deviations.mean()) < 1.2
        assert abs(deviations).max() < 3.5


def test_what_a_mask_holds_does_not_matter(usual):
    channels, truth = usual
    latitude = abs(np.arange(12288) - 6144)
    spoiled = [np.where(latitude < 1000, np.nan, image) for image in channels.maps]
    found = run(replace(channels, maps=spoiled, mask=latitude < 1000))
    assert miss(found, truth, where=latitude > 2500) < 0.04 * truth["cmb"].std()
    assert found.components["cmb"].std()[latitude < 500].mean() > 0.5 * miss(
        found, truth, where=latitude < 500
    )


@pytest.mark.parametrize("quoted", [0.5, 3.0, np.nan])
def test_wrong_or_absent_noise_is_measured(usual, quoted):
    channels, truth = usual
    found = run(replace(channels, noise=quoted**2 * channels.noise))
    assert np.median(found.noise / channels.noise) == pytest.approx(
        1, rel=0.8 if np.isnan(quoted) else 0.25
    )
    assert miss(found, truth) < 2.5 * miss(run(channels), truth)


def test_a_component_that_is_missing_is_reported():
    channels, _ = sky(extra=lambda ghz: 30.0 * (ghz == 44))
    assert (
        "44 GHz"
        in run(channels, components={n: EMISSIONS[n] for n in ROOTS}, derivatives=False).notes[0]
    )


def test_given_spectra_give_the_textbook_wiener_filter(usual, rng):
    channels, _ = usual
    one = replace(
        channels,
        maps=[SPHERE.apply(8**0.5 * rng.standard_normal(SPHERE.input_shape))],
        bands=BANDS[4:5],
        beams=np.ones((1, LMAX + 1)),
        noise=np.full((1, LMAX + 1), 2.0),
    )
    components = {name: EMISSIONS[name] for name in ("cmb", "kinetic_sz")}
    spectra = {"cmb": np.full(LMAX + 1, 5.0), "kinetic_sz": np.full(LMAX + 1, 1.0)}
    found = run(one, "wiener", components=components, spectra=spectra)
    modes = SPHERE.analyse(one.maps[0])
    assert found.components["cmb"].modes == pytest.approx(5 / 8 * modes, abs=1e-3)
    assert found.components["kinetic_sz"].modes == pytest.approx(1 / 8 * modes, abs=1e-3)
    assert found.components["cmb"].std()[0] ** 2 == pytest.approx(15 / 8 * 65**2 / (4 * np.pi))
    assert "share a spectrum" in found.notes[-1]
    with pytest.raises(ValueError, match="not a covariance"):
        run(
            one,
            "wiener",
            components=components,
            spectra=spectra | {("cmb", "kinetic_sz"): np.full(LMAX + 1, 3.0)},
        )


def test_zero_levels_and_dipoles_do_no_harm(usual, rng):
    channels, truth = usual
    height = SPHERE.apply(np.eye(1, SPHERE.input_shape[0], 1)[0])
    maps = [image + 1e4 * rng.normal() + 500 * rng.normal() * height for image in channels.maps]
    found, plain = run(replace(channels, maps=maps)), run(channels)
    assert "zero levels" in found.notes[0]
    errors = [
        one.components["cmb"].modes - SPHERE.analyse(truth["cmb"], 3) for one in (found, plain)
    ]
    assert errors[0][4:].std() < 1.3 * errors[1][4:].std()
    assert not found.components["cmb"].modes[:2].any()


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_an_empty_sky_gives_next_to_nothing(usual, rng, level):
    noise = level * DEPTHS[:, None] / SPHERE.pixel_area**0.5 * rng.standard_normal((10, 12288))
    found = run(replace(usual[0], maps=noise))
    assert found.components["cmb"].estimate().std() < 0.1


def test_a_beam_that_vanishes_does_no_harm(usual):
    channels, truth = usual
    beams, maps = channels.beams.copy(), list(channels.maps)
    beams[0, 30:] = 0
    maps[0] = maps[0] - SPHERE.apply(SPHERE.analyse(maps[0], 3) * SPHERE.each_mode(beams[0] == 0))
    found = run(replace(channels, maps=maps, beams=beams))
    assert miss(found, truth) < 0.03 * truth["cmb"].std()


@pytest.mark.parametrize(
    ("grid", "step"),
    [
        (Sphere.healpix(32, LMAX, 2), 1),
        (Patch((60, 72), 0.0025, 20 * LMAX), 20),
        (Patch((60, 72), 0.0025, 20 * LMAX, 2), 20),
    ],
    ids=["polarised", "patch", "polarised patch"],
)
def test_polarisation_and_flat_patches(grid, step):
    channels, truth = sky(grid, step=step)
    found = run(channels)
    assert ("sz" in found.components) != bool(grid.spin)
    assert miss(found, truth) < 0.02 * truth["cmb"].std()
    assert 0.4 < miss(found, truth) / found.components["cmb"].std().mean() < 1.5


def test_errors_follow_uneven_noise(usual, rng):
    channels, truth = usual
    pattern = np.where(np.arange(12288) < 4000, 25.0, 1.0)
    maps = [
        m + d * np.sqrt((pattern - 1) / SPHERE.pixel_area) * rng.standard_normal(12288)
        for m, d in zip(channels.maps, DEPTHS, strict=True)
    ]
    found = run(
        replace(
            channels,
            maps=maps,
            noise=channels.noise * pattern.mean(),
            unevenness=[pattern / pattern.mean()] * 10,
        )
    )
    for part in slice(0, 3000), slice(6000, None):
        assert (
            0.5 < miss(found, truth, where=part) / found.components["cmb"].std()[part].mean() < 1.6
        )
