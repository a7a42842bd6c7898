"""How often one-sigma intervals of `measure` hold a truth that was drawn from the prior."""

import numpy as np

import retrodict as rd

MODEL = 10.0


def draw_from_entropy(alpha_m, shape, rng):
    """The density exp(alpha S) / sqrt(h) is exp(alpha S) in sqrt(h), where it can be tabulated."""
    ratio = np.linspace(1e-6, 6, 20_000) ** 2
    cumulative = np.cumsum(np.exp(alpha_m * (ratio - 1 - ratio * np.log(ratio))))
    return MODEL * np.interp(rng.random(shape), cumulative / cumulative[-1], ratio)


def coverage(prior, problems=150, side=48, apertures=12):
    """`prior` is "gaussian", or "entropy" and the value of alpha m."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[-4:5, -4:5]
    psf = np.exp(-(x**2 + y**2) / 3.2)
    blur = rd.Convolution(psf / psf.sum(), (side, side))
    rows, columns = np.indices((side, side))
    inside = []
    for _ in range(problems):
        if prior == "gaussian":
            truth = MODEL * rng.standard_normal(blur.input_shape)
            belief, alpha = rd.GaussianPrior(MODEL**2), 1
        else:
            alpha_m = float(prior.split()[1])
            truth = draw_from_entropy(alpha_m, blur.input_shape, rng)
            belief, alpha = rd.Entropy(MODEL), alpha_m / MODEL
        data = blur @ truth + rng.standard_normal((side, side))
        post = rd.infer(blur, rd.GaussianNoise(data, 1), belief, alpha, solver="iterative")
        for _ in range(apertures):
            row, column = rng.integers(0, side, 2)
            aperture = np.hypot(rows - row, columns - column) <= rng.uniform(0, 6)
            flux, error = post.measure(aperture)
            inside.append(abs(flux - truth[blur.frame][aperture].sum()) <= error)
    return np.mean(inside)


if __name__ == "__main__":
    for name in ("gaussian", "entropy 1", "entropy 3", "entropy 10"):
        print(f"{name:12} {coverage(name):.1%}", flush=True)
