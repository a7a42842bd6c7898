"""A cluster's mass from the shapes of the galaxies behind it, by MEM at one scale and at many."""

import sys

import numpy as np
from matplotlib.colors import AsinhNorm
from pictures import panels, save, show

import retrodict as rd

FIELD, SHAPE_NOISE = 8.0, 0.2  # arcminutes; each component
# Three clumps in a row. Each is an isothermal sphere: its place, strength and core radius.
CLUMPS = [(0.1 + 0.1j, 0.26, 0.25), (-1.6 - 0.6j, 0.12, 0.2), (1.7 + 0.7j, 0.14, 0.2)]
MAP = {"cmap": "magma", "origin": "lower", "extent": FIELD / 2 * np.array([-1, 1, -1, 1])}


def lens(places):
    """The convergence and the shear at x + i y."""
    convergence = shear = 0
    for centre, strength, core in CLUMPS:
        offset = places - centre
        softened = np.hypot(abs(offset), core)
        convergence += strength / (2 * softened)
        shear -= strength * offset**2 / (2 * softened * (softened + core) ** 2)
    return convergence, shear


def simulate(count):
    rng = np.random.default_rng(0)
    places = rng.uniform(-FIELD / 2, FIELD / 2, (count, 2)) @ [1, 1j]
    convergence, shear = lens(places)
    g, own = shear / (1 - convergence), rng.normal(0, SHAPE_NOISE, (count, 2)) @ [1, 1j]
    return places, (own + g) / (1 + g.conj() * own)


def draw_shear(axes, places, shapes, cells=12):
    """Each stick lies along the mean major axis of the galaxies in its cell."""
    edges = np.linspace(-FIELD / 2, FIELD / 2, cells + 1)
    count, e1, e2 = (
        np.histogram2d(places.imag, places.real, edges, weights=weights)[0]
        for weights in (None, shapes.real, shapes.imag)
    )
    stick = np.hypot(e1, e2) / count.clip(1) * np.exp(0.5j * np.arctan2(e2, e1))
    middles = (edges[1:] + edges[:-1]) / 2
    headless = {"headwidth": 1, "headlength": 0, "headaxislength": 0}
    axes.quiver(middles, middles, stick.real, stick.imag, pivot="middle", scale=3, **headless)
    axes.set(title="Mean shapes", aspect="equal", xlabel="arcminutes")


def main(folder=".", galaxies=12000, side=64):
    places, shapes = simulate(galaxies)
    catalogue = places.real, places.imag, shapes.real, shapes.imag
    grid = {"shape": side, "pixel": FIELD / side, "centre": (0, 0)}

    found = {
        "One narrow scale": rd.mass_map(*catalogue, method="mem", width=0.15, **grid),
        "The best one scale": rd.mass_map(*catalogue, method="mem", **grid),
        "Several scales": (many := rd.mass_map(*catalogue, method="multiscale", **grid)),
    }

    line = (np.arange(side) + 0.5) * FIELD / side - FIELD / 2
    truth, _ = lens(line + 1j * line[:, None])
    sheet = np.average(truth, weights=many.rim)  # which shear cannot measure
    truth = (truth - sheet) / (1 - sheet)

    axes, style = panels(2, 3, (9.5, 6.4)), {"norm": AsinhNorm(0.1, -0.05, truth.max()), **MAP}
    draw_shear(axes[0, 0], places, shapes)
    drawn = show(axes[0, 1], truth, "True convergence", **style)
    axes[0, 2].axis("off")
    bar = axes[0, 2].inset_axes((0, 0, 0.06, 1))
    bar.figure.colorbar(drawn, cax=bar, ticks=[0, 0.1, 0.2, 0.4], format="%g").minorticks_off()
    for own, (name, one) in zip(axes[1], found.items(), strict=True):
        show(own, one.estimate, f"{name}\nlog evidence {one.evidence[one.method]:+.0f}", **style)
    save(axes, folder, "cluster")

    axes = panels(1, len(many.scales), (11, 2.7))
    for own, hidden, scale in zip(axes, many.hidden, many.scales, strict=True):
        drawn = show(own, hidden, f"Blobs of {scale:.2f}'", vmin=0, **MAP)
        own.figure.colorbar(drawn, shrink=0.7)
    save(axes, folder, "hidden_fields")
    return truth, *found.values()


if __name__ == "__main__":
    main(*sys.argv[1:2])
