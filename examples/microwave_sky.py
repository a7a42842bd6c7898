"""The CMB from ten channels over the whole sky, by FastMEM and by `auto`, with no Galactic cut."""

import sys

import healpy
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from pictures import panels, save, show

import retrodict as rd


def draw(axes, sky, title, norm, colours="RdBu_r"):
    nside, projection = healpy.npix2nside(len(sky)), healpy.projector.MollweideProj(xsize=400)
    flat = projection.projmap(sky, lambda x, y, z: healpy.vec2pix(nside, x, y, z))
    drawn = show(axes, np.ma.masked_invalid(flat), title, norm=norm, cmap=colours, origin="lower")
    axes.figure.colorbar(drawn, label="µK", shrink=0.7)
    axes.axis("off")


def main(folder=".", nside=64):
    sim = rd.simulate_sky(nside)

    skies = {m: rd.separate(sim.maps, **sim.options, method=m) for m in ("fastmem", "auto")}

    cmb, dust = (sim.truth(name, skies["auto"].fwhm_out) for name in ("cmb", "dust"))
    misses = {method: sky["cmb"].estimate - cmb for method, sky in skies.items()}
    axes = panels(2, 2, (10, 4.7))
    draw(axes[0, 0], cmb, f"True CMB: rms {cmb.std():.0f} µK", Normalize(-200, 200))
    draw(axes[0, 1], dust, "True dust, at 353 GHz", LogNorm(2, 2000), "magma")
    for own, (method, miss) in zip(axes[1], misses.items(), strict=True):
        title = f"CMB by {method}, less the truth: rms {miss.std():.1f} µK"
        draw(own, miss, title, Normalize(-5, 5))
    save(axes, folder, "microwave_sky", colours=64)
    return cmb, dust, misses


if __name__ == "__main__":
    main(*sys.argv[1:2])
