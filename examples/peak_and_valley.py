"""A sharp peak and a broad valley on level ground: pixons against MEM as it was first used."""

import sys

import numpy as np
from pictures import panels, save, show
from scipy.ndimage import gaussian_filter

import retrodict as rd

GROUND, FWHM, NOISE = 50.0, 4.0, 2.0
METHODS = {
    "pixon": {"method": "pixon"},
    # No kernel, a flat model, and chi² = n.
    "plain MEM": {"method": "mem", "width": 0, "model": GROUND, "alpha": "historic"},
}


def main(folder=".", size=64):
    y, x = np.indices((size, size)) - size // 2
    peak, valley = np.hypot(y, x + size // 5), np.hypot(y, x - size // 5)
    truth = GROUND + 100 * np.exp(-(peak**2) / 8) - 45 * np.exp(-(valley**2) / 32)
    clean = gaussian_filter(truth, FWHM / np.sqrt(8 * np.log(2)))
    data = np.random.default_rng(0).normal(clean, NOISE)

    found = {name: rd.deconvolve(data, FWHM, sigma=NOISE, **own) for name, own in METHODS.items()}

    images = {"truth": truth, "data": data} | {name: post.estimate for name, post in found.items()}
    axes = panels(3, 4, (10, 7), height_ratios=(3, 2, 3))
    for own, (name, image) in zip(axes.T, images.items(), strict=False):
        show(own[0], image, name, vmin=GROUND - 15, vmax=GROUND + 15)
        own[1].plot(truth[size // 2], ":", color="0.4")
        own[1].plot(image[size // 2], color="C3")
        own[1].set(ylim=(0, 175), xticks=[])
    axes[1, 0].set_ylabel("middle row")
    show(axes[2, 0], np.exp(-4 * np.log(2) * (x**2 + y**2) / FWHM**2), "PSF")
    leftovers = [(data - clean) / NOISE, *(post.residuals for post in found.values())]
    for own, name, image in zip(axes[2, 1:], ["noise", *found], leftovers, strict=True):
        title = name if name == "noise" else f"{name}'s residuals"
        show(own, image, title, cmap="RdBu_r", vmin=-5, vmax=5)
    save(axes, folder, "peak_and_valley")
    return truth, clean, found


if __name__ == "__main__":
    main(*sys.argv[1:2])
