"""Quality with nothing given but data and PSF, beside classical methods tuned on the truth.

python benchmarks/quality.py [pictures] [others] [stars] [volumes] [methods]
"""

import sys

import numpy as np
from skimage import color, data
from yardstick import classical, images

import retrodict as rd

SEEDS = range(3)
OTHER_PICTURES = {
    "astronaut-g3-30": lambda: 255 * color.rgb2gray(data.astronaut())[20:296, 100:376],
    "coins-coma-25": lambda: data.coins()[:276, :276],
    "moon-g8-35": lambda: data.moon()[100:376, 100:376],
    "brick-g4-P": lambda: data.brick()[:276, :276],
    "phantom-g5-30": lambda: 255 * data.shepp_logan_phantom()[10:286, 60:336],
    # No constant was set by looking at these.
    "cat-g5-30": lambda: 255 * color.rgb2gray(data.chelsea())[10:286, 80:356],
    "coffee-coma-P": lambda: 255 * color.rgb2gray(data.coffee())[50:326, 150:426],
    "tissue-g4-20": lambda: 255 * color.rgb2gray(data.immunohistochemistry())[:276, :276],
    "rocket-g7-45": lambda: 255 * color.rgb2gray(data.rocket())[140:416, 180:456],
    "page-g3-35": lambda: data.page()[:190, 100:290],
    "gravel-coma-30": lambda: data.gravel()[:276, :276],
    "deepfield-g4-30": lambda: 255 * color.rgb2gray(data.hubble_deep_field())[30:306, 680:956],
}


def problem(case, seed):
    scene = OTHER_PICTURES[case]().astype(float) if case in OTHER_PICTURES else None
    return images.problem(case, seed, scene)


def best_merit(p):
    return max(map(p.merit, classical.tuned(p).values()))


def deviations(post, truth, apertures):
    """Each aperture sum's miss, in its own errors."""
    sums = [(*post.measure(aperture), truth[aperture].sum()) for aperture in apertures]
    return [(flux - true) / error for flux, error, true in sums]


def random_discs(shape, seed, count=12):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices(shape)
    centres = rng.integers(0, min(shape), (count, 2))
    return [np.hypot(rows - r, columns - c) <= rng.uniform(1, 6) for r, c in centres]


def within(misses):
    return ", ".join(f"{np.mean(np.abs(misses) <= n):.0%}" for n in (1, 2))


def gains(cases, seeds):
    """PSNR over the best tuned method's, and how often sums lie within one and two errors."""
    every, all_misses = [], []
    for case in cases:
        found, misses = [], []
        for seed in seeds:
            p = problem(case, seed)
            post = rd.deconvolve(p.data, p.psf)
            found.append((p.psnr(post.estimate), p.psnr(post.estimate) - best_merit(p)))
            if p.data.ndim == 2:
                misses += deviations(post, p.truth, random_discs(p.truth.shape, seed))
        shown = "  ".join(f"{psnr:.2f} ({gain:+.2f})" for psnr, gain in found)
        chosen = " + ".join(post.choices["members"])
        print(f"{case:16} {shown}  {within(misses) if misses else ''}  {chosen}", flush=True)
        every, all_misses = every + [gain for _, gain in found], all_misses + misses
    coverage = within(all_misses) if all_misses else ""
    print(f"mean {np.mean(every):+.2f} dB, worst {min(every):+.2f}  {coverage}\n")


def stars():
    """Flux error x nebula error over the best tuned method's, and the stars' coverage."""
    all_misses = []
    for case in images.STAR_FIELDS:
        shown, misses = [], []
        for seed in SEEDS:
            p = problem(case, seed)
            post = rd.deconvolve(p.data, p.psf)
            flux, nebula = p.star_errors(post.estimate)
            shown.append(f"{flux:.2f} x {nebula:.1f} ({flux * nebula / -best_merit(p):.2f})")
            misses += deviations(post, p.truth, p.apertures())
        print(f"{case:16} {'  '.join(shown)}  {within(misses)}", flush=True)
        all_misses += misses
    print(f"all {len(all_misses)} apertures: {within(all_misses)}\n")


def methods():
    """Each method's PSNR over the best tuned classical one's."""
    names = "wiener", "fastmem", "mem", "multiscale", "wavelet", "edge", "pixon"
    print(f"{'':16}", *(f"{name:>10}" for name in names))
    for case in images.PICTURES:
        p = problem(case, 0)
        best = best_merit(p)
        found = (p.psnr(rd.deconvolve(p.data, p.psf, method=m).estimate) - best for m in names)
        print(f"{case:16}", *(f"{gain:+10.2f}" for gain in found), flush=True)


if __name__ == "__main__":
    parts = {
        "pictures": lambda: gains(images.PICTURES, SEEDS),
        "others": lambda: gains(OTHER_PICTURES, [0]),
        "stars": stars,
        "volumes": lambda: gains(images.VOLUMES, SEEDS),
        "methods": methods,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
