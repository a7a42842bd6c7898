"""The real visibilities and counts in ../shared/data/fourier, with only their files given."""

import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates, maximum_filter

import retrodict as rd

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "fourier"
FOOTPOINTS = np.array([903 + 272j, 909 + 248j])


def visibilities(name, **options):
    (observed,) = rd.read_visibilities(next(FOLDER.glob(name + "*")))
    return rd.image_visibilities(observed, **options)


def counts(**options):
    return rd.image_counts(*rd.read_counts(next(FOLDER.glob("hsi_calib_ev*"))), **options)


def maxima(post, share=0.1):
    """x + iy of the local maxima above a share of the peak, the brightest first."""
    image = post.estimate
    rows, columns = np.nonzero((image == maximum_filter(image, 3)) & (image > share * image.max()))
    return (post.x[columns] + 1j * post.y[rows])[np.argsort(-image[rows, columns])]


def footpoint_misses(post):
    return abs(maxima(post)[:2, None] - FOOTPOINTS).min(axis=0)


def ring(post):
    """The diameter about the centre that makes it most even, and south's light over north's."""
    angles, radii = np.linspace(0, 2 * np.pi, 72, endpoint=False), np.linspace(0.008, 0.035, 109)
    image, best = gaussian_filter(post.estimate, 0.002 / post.pixel), (np.inf,)
    for centre in np.linspace(-0.01, 0.01, 21) + 1j * np.linspace(-0.01, 0.01, 21)[:, None]:
        for at in centre:
            places = (
                at + np.outer(np.exp(1j * angles), radii) - post.x[0] - 1j * post.y[0]
            ) / post.pixel
            rays = map_coordinates(image, [places.imag, places.real], order=1)
            crest = radii[rays.argmax(axis=1)]
            best = min(best, (crest.std(), 2 * crest.mean(), rays[36:].sum() / rays[:36].sum()))
    return best[1:]


def jet(post):
    """The position angle of the light 1-20 mas from the core, and the flux within 20 mas."""
    place = post.x - post.peak[0] + 1j * (post.y[:, None] - post.peak[1])
    way = np.sum((post.estimate * place)[(abs(place) > 1) & (abs(place) < 20)])
    return np.degrees(np.arctan2(-way.real, way.imag)) % 360, post.estimate[abs(place) < 20].sum()


def main():
    def loop(post):
        return f"peak {np.round(post.peak)}, {len(maxima(post))} maxima, flux {post.flux[0]:.3g}"

    def footpoints(post):
        return f'footpoints off by {np.round(footpoint_misses(post), 1)}"'

    grid = {"shape": 65, "pixel": 2.0}
    runs = {
        "RHESSI 2013": (lambda: visibilities("hsi_visibili", shape=65), loop),
        "STIX": (lambda: visibilities("stix"), loop),
        "counts": (counts, footpoints),
        "counts, mem": (lambda: counts(method="mem", **grid), footpoints),
        "counts, multiscale": (lambda: counts(method="multiscale", **grid), footpoints),
        "counts, pixon": (lambda: counts(method="pixon", **grid), footpoints),
        "counts, pixon 128": (lambda: counts(method="pixon", shape=128, pixel=1.0), footpoints),
        "EHT": (
            lambda: visibilities("eht"),
            lambda post: "{:.4f} mas, south {:.2f}x".format(*ring(post)),
        ),
        "MOJAVE": (
            lambda: visibilities("mojave"),
            lambda post: "{:.1f} deg, {:.2f} Jy".format(*jet(post)),
        ),
    }
    visibilities("stix")
    for name, (work, describe) in runs.items():
        start = time.perf_counter()
        post = work()
        grid_text = f"{post.estimate.shape[0]} x {post.pixel:g}"
        print(f"{name:<20} {time.perf_counter() - start:5.1f} s  {grid_text:<12} {describe(post)}")


if __name__ == "__main__":
    main()
