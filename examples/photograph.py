"""A photograph under a Gaussian blur of FWHM 6 pixels: the Wiener filter against pixons."""

import sys

import numpy as np
from pictures import panels, save, show
from scipy.ndimage import gaussian_filter
from skimage.data import camera

import retrodict as rd

FWHM, NOISE = 6.0, 0.7


def main(folder=".", size=200, methods=("wiener", "pixon", "auto")):
    scene, frame = camera().astype(float), np.s_[70 : 70 + size, 150 : 150 + size]
    blurred = gaussian_filter(scene, FWHM / np.sqrt(8 * np.log(2)))
    truth, data = scene[frame], np.random.default_rng(0).normal(blurred[frame], NOISE)

    found = {method: rd.deconvolve(data, FWHM, method=method).estimate for method in methods}

    axes = panels(2, len(methods) + 1, (10, 5.4))
    for (above, below), (name, image) in zip(axes.T, ({"data": data} | found).items(), strict=True):
        show(above, image, name, vmin=0, vmax=255)
        error = image - truth
        show(below, error, f"less the truth: rms {error.std():.1f}", vmin=-25, vmax=25)
    save(axes, folder, "photograph", colours=32)
    return truth, data, found


if __name__ == "__main__":
    main(*sys.argv[1:2])
