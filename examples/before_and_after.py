"""Galaxies from the Hubble eXtreme Deep Field, blurred as from the ground, then deconvolved."""

import sys

import numpy as np
from matplotlib.colors import PowerNorm
from pictures import panels, save, show
from scipy.signal import fftconvolve
from skimage.data import hubble_deep_field

import retrodict as rd


def main(folder=".", size=200):
    psf = rd.MoffatPSF(6, beta=3).draw((21, 21))
    scene = hubble_deep_field()[230 : 270 + size, 380 : 420 + size].mean(axis=2)
    data = np.random.default_rng(0).normal(fftconvolve(scene, psf, "valid"), 0.5)

    post = rd.deconvolve(data, psf)

    style = {"cmap": "magma", "norm": PowerNorm(0.7, 10, 230)}
    axes = panels(1, 2, (7.2, 3.85))
    show(axes[0], data, "data", **style)
    show(axes[1], post.estimate, "rd.deconvolve(data, psf)", **style)
    save(axes, folder, "before_and_after")
    return scene[20:-20, 20:-20], post


if __name__ == "__main__":
    main(*sys.argv[1:2])
