"""Computed PSFs against closed forms, and stacks with channels and time."""

import numpy as np
import pytest
import tifffile
from scenes import blobs, gaussian_psf, observe, rms
from scipy import special

import retrodict as rd
from retrodict.io.metadata import Image, Metadata

VOXEL = (0.4, 0.15, 0.15)


def airy(radius, na, wavelength):
    v = 2 * np.pi * na / wavelength * np.maximum(radius, 1e-9)
    return (2 * special.j1(v) / v) ** 2


def radii(psf, pixel):
    return pixel * np.hypot(*(np.indices(psf.shape[-2:]) - psf.shape[-1] // 2))


def test_the_focal_plane_is_airys_pattern():
    psf = rd.WidefieldPSF(1.4, 520).draw((60, 60), 0.01)
    np.testing.assert_allclose(psf / psf.max(), airy(radii(psf, 0.01), 1.4, 0.52), atol=3e-3)


def test_a_pixel_holds_all_the_light_that_falls_in_it():
    psf = rd.WidefieldPSF(1.4, 520).draw((5, 5), 0.25)
    fine = airy(radii(np.empty((9 * 41,) * 2), 0.25 / 41), 1.4, 0.52)
    expected = fine.reshape(9, 41, 9, 41).sum(axis=(1, 3))
    np.testing.assert_allclose(psf, expected / expected.sum(), atol=3e-3)


def test_the_axis_follows_the_closed_form_of_a_small_aperture():
    psf = rd.WidefieldPSF(0.15, 500, 1.33).draw((40, 2, 2), (4, 0.02, 0.02))
    z = 4 * (np.arange(len(psf)) - len(psf) // 2)
    expected = np.sinc(z * 0.15**2 / (2 * 1.33 * 0.5)) ** 2
    np.testing.assert_allclose(psf[:, 1, 1] / psf.max(), expected, atol=5e-3)


def test_the_axis_of_a_large_aperture_has_no_small_angle_approximation():
    psf = rd.WidefieldPSF(1.4, 500, 1.515).draw((30, 2, 2), (0.05, 0.005, 0.005))
    q = 2j * np.pi / 0.5 * 0.05 * (np.arange(len(psf)) - len(psf) // 2 + 1e-3)
    # The integral of c exp(q c) over c = index cos(angle).
    ends = [np.exp(q * c) * (c / q - 1 / q**2) for c in (1.515, np.sqrt(1.515**2 - 1.4**2))]
    expected = abs(ends[0] - ends[1]) ** 2
    np.testing.assert_allclose(psf[:, 1, 1] / psf.max(), expected / expected.max(), atol=3e-3)


def test_each_widefield_plane_holds_the_same_light():
    psf = rd.WidefieldPSF(0.8, 520, 1.0).draw((5, 200, 200), VOXEL)
    np.testing.assert_allclose(psf.sum(axis=(1, 2)), 1 / 9, rtol=2e-3)


def test_depth_in_another_medium_spreads_the_focus_to_one_side_and_stays_centred():
    matched, deep = (
        rd.WidefieldPSF(1.3, 520, 1.515, index, depth=10).draw((21, 4, 4), (0.1, 0.05, 0.05))[
            :, 3, 3
        ]
        for index in (1.515, 1.38)
    )
    assert matched.argmax() == deep.argmax() == 20
    np.testing.assert_allclose(matched, matched[::-1], rtol=1e-6)
    assert deep.max() < 0.7 * matched.max()
    # Marginal rays bend the most, and so come to focus with the objective further in.
    assert deep[32:].sum() > 2 * deep[:9].sum()


def test_a_closed_pinhole_multiplies_two_airy_patterns_and_an_open_one_leaves_the_lasers():
    closed, wide = (
        rd.ConfocalPSF(1.2, 600, excitation=480, pinhole=size).draw((40, 40), 0.01)
        for size in (0, 12)
    )
    laser, seen = (airy(radii(closed, 0.01), 1.2, wavelength) for wavelength in (0.48, 0.6))
    np.testing.assert_allclose(closed / closed.max(), laser * seen, atol=4e-3)
    np.testing.assert_allclose(wide / wide.max(), laser, atol=0.02)


def test_a_pinhole_rejects_the_light_from_other_planes():
    planes = rd.ConfocalPSF(1.4, 520, 1.515).draw((6, 60, 60), (0.3, 0.05, 0.05)).sum(axis=(1, 2))
    assert planes[0] < 0.03 * planes.max()


def test_the_focal_plane_agrees_with_deconwolfs(real_images):
    theirs = tifffile.imread(real_images / "dapi" / "psf_bornwolf.tif")[39]
    ours = rd.WidefieldPSF(1.45, 461).draw((33, 33), 0.13)
    np.testing.assert_allclose(ours, theirs / theirs.sum(), atol=0.005 * ours.max())


@pytest.mark.parametrize("given", ["model", "list", "image"])
def test_each_colour_has_its_psf_at_every_time(given):
    scene, wavelengths = blobs((6, 14, 16)), (450.0, 700.0)
    psfs = [rd.ConfocalPSF(0.9, w, 1.33).draw(scene.shape, VOXEL) for w in wavelengths]
    stack = np.array([[observe(t * scene, psf) for t in (1, 2, 3)] for psf in psfs])
    spacing = (None, None, *VOXEL)
    metadata = Metadata("", "CTZYX", spacing, "um", na=0.9, index=1.33, emission=wavelengths)
    if given == "image":
        common = np.max([psf.shape for psf in psfs], axis=0)
        padded = [np.pad(psf, ((common - psf.shape) // 2)[:, None]) for psf in psfs]
        psf = Image(np.stack(padded, axis=1), Metadata(axes="ZCYX"))
    else:
        psf = psfs if given == "list" else rd.ConfocalPSF()
    options = {"method": "mem", "alpha": 0.1, "width": 0, "fit_scale": False}
    post = rd.deconvolve(Image(stack, metadata), psf, sigma=[1, 2], **options)
    alone = rd.deconvolve(stack[1, 2], psfs[1], sigma=2, **options)
    assert rms(post.estimate[1, 2] - alone.estimate) < 1e-3 * rms(alone.estimate)
    assert (post.channel_axes, post.metadata) == ((0, 1), metadata)


def test_a_psf_with_other_voxels_is_resampled():
    scene, fine = blobs((12, 20, 22)), gaussian_psf(6, 25, 3)
    across = gaussian_psf(np.hypot(3, 0.59), 13, 1)  # with the blur of the larger pixel
    psf = np.einsum("i,j,k", gaussian_psf(2, 9, 1), across, across)
    data = observe(scene, psf)
    filed = Image(fine, Metadata("", "ZYX", (100, 50, 50), "nm"))
    expected = rd.deconvolve(data, psf, method="wiener").estimate
    for given, options in [(filed, {}), (fine, {"psf_voxel": (0.1, 0.05)})]:
        post = rd.deconvolve(data, given, method="wiener", voxel=(0.3, 0.1, 0.1), **options)
        assert "resampled onto voxels (3, 2, 2) times" in post.summary()
        assert rms(post.estimate - expected) < 0.1 * rms(data - expected)


@pytest.mark.parametrize(
    ("psf", "voxel", "message"),
    [
        (rd.WidefieldPSF(1.4, 520, 1.515), None, "give voxel"),
        (rd.WidefieldPSF(1.4, 520, 1.515), (300, 130, 130), "in micrometres"),
        (rd.WidefieldPSF(1.4, 0.52, 1.515), VOXEL, "nanometres"),
        (rd.WidefieldPSF(1.4, (450, 520), 1.515), VOXEL, "1 channels but 2"),
        (rd.WidefieldPSF(1.4, 520, 1.33), VOXEL, "under the immersion's index"),
        (rd.WidefieldPSF(wavelength=520), VOXEL, "give na and index"),
        (rd.WidefieldPSF(1.4, 520, 1.515, depth=-1), VOXEL, "depth zero or more"),
        (rd.ConfocalPSF(1.4, 520, 1.515, pinhole=50), VOXEL, "Airy units"),
    ],
)
def test_bad_optics_get_one_sentence(psf, voxel, message):
    with pytest.raises(ValueError, match=message) as caught:
        rd.deconvolve(np.ones((8, 9, 10)), psf, voxel=voxel)
    assert ". " not in str(caught.value)
