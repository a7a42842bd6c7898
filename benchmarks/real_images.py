"""Figures of merit on the HST ring and the Fermi counts.

python benchmarks/real_images.py FOLDER, where FOLDER holds hst_slacs0946/ and fermi_gc/
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import ndimage, signal

import retrodict as rd


def ring_profile(image):
    """Along radii through the two arcs: the mean radius of the peak over the galaxy's light, its
    full width at half height, and that height."""
    radii, figures = np.arange(17, 37, 0.1), []
    for degrees in (np.arange(-50, 50), np.arange(160, 210)):
        places = [140 + np.outer(trig(np.radians(degrees)), radii) for trig in (np.sin, np.cos)]
        cuts = ndimage.map_coordinates(image, places)
        cuts -= np.geomspace(cuts[:, :10].mean(1), cuts[:, -10:].mean(1), len(radii)).T
        widths = 0.1 * (cuts > cuts.max(1, keepdims=True) / 2).sum(1)
        figures.append(
            (np.median(radii[cuts.argmax(1)]), np.median(widths), np.median(cuts.max(1)))
        )
    return np.mean(figures, axis=0).tolist()


def neighbour_correlation(z):
    z = z - z.mean()
    return float((np.mean(z[1:] * z[:-1]) + np.mean(z[:, 1:] * z[:, :-1])) / 2 / z.var())


def ring_figures(folder):
    data, psf, sigma = (fits.getdata(folder / f"{n}.fits") for n in ("data", "psf", "noise_map"))
    post = rd.deconvolve(data, psf, sigma=sigma)
    radius, width, height = ring_profile(post.estimate)
    corners = [(data / sigma)[rows, :40] for rows in (slice(40), slice(-40, None))]
    radius_in_data, width_in_data, height_in_data = ring_profile(data.astype(float))
    return {
        "converged": post.converged,
        "radius": radius,
        "radius in the data": radius_in_data,
        "width": width,
        "width in the data": width_in_data,
        "height": height,
        "height in the data": height_in_data,
        "flux ratio": float(post.estimate.sum() / data.sum()),
        "residual correlation": neighbour_correlation(post.residuals),
        "blank sky correlation": float(np.mean([neighbour_correlation(z) for z in corners])),
    }


def fermi_figures(folder):
    names = "counts", "psf", "background", "exposure"
    counts, psf, background, exposure = (fits.getdata(folder / f"{n}.fits.gz") for n in names)
    post = rd.deconvolve(counts, psf, background=background, exposure=exposure)
    blurred = signal.fftconvolve(post.estimate, psf, "same")
    return {
        "converged": post.converged,
        "noise": post.choices["noise"],
        "peak": np.argwhere(post.estimate == post.estimate.max())[0].tolist(),
        "counts ratio": float(np.sum(exposure * blurred + background) / counts.sum()),
    }


def fermi_split(folder, seed=0):
    """Fit a random half of the counts, and predict the other: the log likelihood, less that of the
    best Gaussian smoothing of the first half's excess over the background or of the counts."""
    names = "counts", "psf", "background", "exposure"
    counts, psf, background, exposure = (fits.getdata(folder / f"{n}.fits.gz") for n in names)
    seen = np.random.default_rng(seed).binomial(counts.astype(int), 0.5).astype(float)
    held, background, exposure = counts - seen, background / 2.0, exposure / 2.0

    def score(rate):
        rate = np.maximum(rate, 1e-3 * background)
        return float(np.sum(held * np.log(rate) - rate))

    smoothings = [
        rate
        for width in np.geomspace(0.7, 30, 25)
        for smooth in [lambda image, width=width: ndimage.gaussian_filter(image, width)]
        for rate in (
            smooth(seen),
            background + smooth(seen - background),
            background * smooth(seen) / smooth(background),
        )
    ]
    post = rd.deconvolve(seen, psf, background=background, exposure=exposure)
    blurred = signal.fftconvolve(np.pad(post.estimate, len(psf) // 2, "edge"), psf, "valid")
    return score(exposure * blurred / psf.sum() + background) - max(map(score, smoothings))


if __name__ == "__main__":
    print(ring_figures(Path(sys.argv[1]) / "hst_slacs0946"))
    print(fermi_figures(Path(sys.argv[1]) / "fermi_gc"))
    gains = [fermi_split(Path(sys.argv[1]) / "fermi_gc", seed) for seed in range(3)]
    print("Held-out log likelihood over the best smoothing:", np.round(gains, 1))
