"""Known truths, blurred by SciPy."""

import numpy as np
from scipy import signal


def gaussian_psf(fwhm=4.0, size=15, ndim=2, shift=0.0):
    line = np.arange(size) - (size - 1) / 2 - shift
    psf = np.exp(-4 * np.log(2) * sum(x**2 for x in np.ix_(*[line] * ndim)) / fwhm**2)
    return psf / psf.sum()


def blobs(shape=(48, 60), sky=10.0):
    """Three off-centre blobs of different widths, so that no flip leaves the scene alone."""
    scene = np.full(shape, float(sky))
    grid = np.indices(shape)
    for place, width, height in [
        ((0.3, 0.7, 0.4), 1.2, 300),
        ((0.65, 0.35, 0.6), 2.5, 100),
        ((0.4, 0.3, 0.3), 1.5, 120),
    ]:
        distance2 = sum(
            (x - round(f * n)) ** 2 for x, f, n in zip(grid, place, shape, strict=False)
        )
        scene += height * np.exp(-distance2 / (2 * width**2))
    return scene


def blurred(scene, psf):
    """The scene is taken to go on beyond the frame as it is at the edge."""
    return signal.fftconvolve(
        np.pad(scene, [(k // 2,) * 2 for k in psf.shape], "edge"), psf, "valid"
    )


def observe(scene, psf, sigma=1.0, seed=0):
    return blurred(scene, psf) + sigma * np.random.default_rng(seed).standard_normal(scene.shape)


def rms(values):
    return float(np.sqrt(np.mean(abs(values) ** 2)))


def centroid(image):
    return np.array([np.sum(x * image) for x in np.indices(image.shape)]) / image.sum()


def disc(shape, centre, radius):
    return sum((x - c) ** 2 for x, c in zip(np.indices(shape), centre, strict=True)) <= radius**2
