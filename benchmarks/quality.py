"""PSNR with nothing given but data and PSF, less that of classical methods tuned on the truth.

python benchmarks/quality.py [SEED ...]
"""

import sys

import numpy as np
from skimage import color, data
from yardstick import classical, images

import retrodict as rd

OTHER_PICTURES = {
    "astronaut-g3-30": lambda: 255 * color.rgb2gray(data.astronaut())[20:296, 100:376],
    "coins-coma-25": lambda: data.coins()[:276, :276].astype(float),
    "moon-g8-35": lambda: data.moon()[100:376, 100:376].astype(float),
    "brick-g4-P": lambda: data.brick()[:276, :276].astype(float),
}


def coverage(post, truth, count=40):
    """The share of random discs whose sum lies within its one-sigma error."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices(truth.shape)
    inside = 0
    for row, column in rng.integers(0, len(truth), (count, 2)):
        disc = np.hypot(rows - row, columns - column) <= rng.uniform(1, 6)
        flux, error = post.measure(disc)
        inside += abs(flux - truth[disc].sum()) <= error
    return inside / count


if __name__ == "__main__":
    print("case             seed  mem - RL  wiener - Wiener  within one sigma (mem, wiener)")
    for seed in map(int, sys.argv[1:] or "0"):
        for case in (*images.PICTURES, *OTHER_PICTURES):
            problem = images.problem(
                case, seed, OTHER_PICTURES[case]() if case in OTHER_PICTURES else None
            )
            tuned = classical.tuned(problem)
            posts = [rd.deconvolve(problem.data, problem.psf, method=m) for m in ("mem", "wiener")]
            gains = [
                problem.psnr(post.estimate) - problem.psnr(tuned[peer])
                for post, peer in zip(posts, ("richardson-lucy", "wiener"), strict=True)
            ]
            shares = ", ".join(f"{coverage(post, problem.truth):.0%}" for post in posts)
            print(f"{case:16} {seed:4} {gains[0]:+9.2f} {gains[1]:+16.2f}  {shares}", flush=True)
