"""A spiny pollen grain in twenty planes of a confocal microscope: FastMEM against MEM."""

import sys
from time import perf_counter

import numpy as np
from pictures import panels, save, show

import retrodict as rd

PLANES, VOXEL, NOISE = 20, (0.45, 0.1, 0.1), 0.2  # the voxel is in micrometres


def grain(side):
    """A bright wall round a dim body, with spines spread evenly over it by the golden angle."""
    shape, radius = (PLANES, side, side), 0.3 * side * VOXEL[1]
    lines = [(np.arange(n) - n // 2) * step for n, step in zip(shape, VOXEL, strict=True)]
    places = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    distance = np.linalg.norm(places, axis=-1)
    count = round(7 * radius**2)
    height, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    spines = np.array([height, *np.sqrt(1 - height**2) * [np.cos(turn), np.sin(turn)]])
    along = (places @ spines).max(axis=-1)
    spiny = np.exp(-(distance**2 - along**2) / 0.06) * (abs(distance - radius - 0.45) < 0.45)
    return 100 * np.exp(-((distance - radius) ** 2) / 0.08) + 150 * spiny + 10 * (distance < radius)


def main(folder=".", side=96):
    truth = grain(side)
    psf = rd.ConfocalPSF(na=0.65, wavelength=520, index=1.0, pinhole=3).draw(truth.shape, VOXEL)
    blur = rd.Convolution(psf, truth.shape, boundary="periodic")
    data = np.random.default_rng(0).normal(blur @ truth, NOISE)

    found, titles = {}, ["truth", "data"]
    for method in "fastmem", "mem":
        start = perf_counter()
        # The grain lies in the dark, so the edges may wrap round, and FastMEM needs no iteration.
        found[method] = rd.deconvolve(data, psf, method=method, boundary="periodic").estimate
        titles.append(f"{method}, in {perf_counter() - start:.1f} s")

    axes = panels(2, 4, (10, 5.2))
    for own, title, stack in zip(axes.T, titles, [truth, data, *found.values()], strict=True):
        show(own[0], stack.max(axis=0), title, vmin=0, vmax=stack.max())
        show(own[1], stack[PLANES // 2], "", vmin=0, vmax=stack.max())
    axes[0, 0].set_ylabel("brightest of all planes")
    axes[1, 0].set_ylabel("middle plane")
    save(axes, folder, "pollen", colours=32)
    return truth, data, found


if __name__ == "__main__":
    main(*sys.argv[1:2])
