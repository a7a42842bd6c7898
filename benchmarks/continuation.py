"""Analytic continuation beside ana_cont: errors, and CPU time as a ratio from one run.

OPENBLAS_NUM_THREADS=1 python benchmarks/continuation.py [SEEDS]

ana_cont is built from source and does not declare that it needs Cython:
pip install cython wheel setuptools && pip install --no-build-isolation ana_cont

The error is |estimate - truth| / |truth|. ana_cont runs chi2kink with its defaults and a flat model
of unit weight. Its preblur is given the best of six widths, judged against the truth, and is
charged the time of that one run alone. retrodict is given the kernel, the data and their error.
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path
from time import process_time

import numpy as np
from scipy.ndimage import gaussian_filter1d

import retrodict as rd

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "examples"))
from analytic_continuation import fermionic_kernel  # noqa: E402

GREEN = ROOT.parent / "shared" / "data" / "curves" / "green"
BLURS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4)


def peer():
    """ana_cont 1.1.2 calls np.trapz, and has a preblur only for Matsubara data: supply both."""
    np.trapz = np.trapezoid  # noqa: NPY201
    from ana_cont import continuation, kernels

    def preblur(kernel, blur_width):
        kernel.blur_width, kernel.cells = blur_width, blur_width / np.diff(kernel.re_axis)[0]
        kernel.matrix = gaussian_filter1d(kernel.original_matrix, kernel.cells)

    kernels.Kernel.preblur = preblur
    kernels.Kernel.blur = lambda kernel, hidden: gaussian_filter1d(hidden, kernel.cells)
    return continuation.AnalyticContinuationProblem


def by_ana_cont(problem, tau, omega, beta, green, sigma, blur):
    # It works in units of the temperature, so the model and the width are given in those.
    model = np.full(omega.size, 1 / (beta * np.ptp(omega)))
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        best, _ = problem(tau, omega, -green, "time_fermionic", beta).solve(
            method="maxent_svd",
            alpha_determination="chi2kink",
            optimizer="newton",
            model=model,
            stdev=np.full(tau.size, sigma),
            preblur=blur > 0,
            blur_width=blur * beta,
            verbose=False,
        )
    return best.A_opt


def by_retrodict(tau, omega, beta, green, sigma):
    post = rd.infer(fermionic_kernel(tau, omega, beta), rd.GaussianNoise(green, sigma))
    return post.estimate / (omega[1] - omega[0])


def cases(seeds):
    """Name, tau, omega, beta, the noisy Green functions, their error, and the true spectrum."""

    def noisy(clean, sigma):
        rngs = map(np.random.default_rng, range(seeds))
        return [clean + sigma * rng.standard_normal(clean.size) for rng in rngs]

    if GREEN.is_dir():
        omega = np.linspace(-4, 4, 401)
        share, green, _ = rd.read_table(GREEN / "spm_Gtau.in").values.T
        truth = np.interp(omega, *rd.read_table(GREEN / "spm_Gtau.in.dos").values.T)
        yield "SpM", 100 * share, omega, 100, [green], 1e-3, truth
        tau, clean = rd.read_table(GREEN / "g_tau_semicircular.dat").values.T
        truth = 2 / np.pi * np.sqrt((1 - omega**2).clip(0))
        for sigma in (1e-3, 1e-4):
            yield f"semicircle, {sigma:g}", tau, omega, 40, noisy(clean, sigma), sigma, truth

    tau, omega = np.linspace(0, 40, 201), np.linspace(-6, 6, 401)

    def peaks(*each):
        return sum(w / s * np.exp(-((omega - at) ** 2) / (2 * s**2)) for w, at, s in each)

    spectra = {
        "insulator": peaks((0.5, -1.8, 0.5), (0.5, 2, 0.6)),
        "doped": peaks((0.3, 0.3, 0.15), (0.7, -1.5, 0.8)),
        "Kondo": peaks((0.15, 0, 0.08), (0.42, -2.5, 0.7), (0.43, 2.5, 0.7)),
        "Lorentzian": 1 / ((omega - 0.5) ** 2 + 0.16),
        "flat band": 1.0 * (abs(omega) < 2.5),
        "superconductor": abs(((omega + 0.05j) / np.sqrt((omega + 0.05j) ** 2 - 0.25)).real)
        / (1 + np.exp((abs(omega) - 3) / 0.2)),
    }
    for name, shape in spectra.items():
        clean = fermionic_kernel(tau, omega, 40) @ shape / shape.sum()
        yield name, tau, omega, 40, noisy(clean, 3e-4), 3e-4, shape / np.trapezoid(shape, omega)


def measured(solver, greens, truth):
    """The mean error, and the median time: ana_cont's Newton sometimes stalls for seconds."""
    errors, times = [], []
    for green in greens:
        start = process_time()
        spectrum = solver(green)
        times.append(process_time() - start)
        errors.append(np.linalg.norm(spectrum - truth) / np.linalg.norm(truth))
    return np.mean(errors), np.median(times)


def compare(problem, name, tau, omega, beta, greens, sigma, truth):
    def theirs(blur):
        return measured(
            lambda g: by_ana_cont(problem, tau, omega, beta, g, sigma, blur), greens, truth
        )

    own, own_time = measured(lambda g: by_retrodict(tau, omega, beta, g, sigma), greens, truth)
    plain, plain_time = theirs(0)
    (blurred, blurred_time), blur = min((theirs(blur), blur) for blur in BLURS)
    print(
        f"| {name} | {own:.3f} | {plain:.3f} | {blurred:.3f} ({blur}) "
        f"| {own_time / plain_time:.2f} | {own_time / blurred_time:.2f} |",
        flush=True,
    )


def main(seeds=5):
    problem = peer()
    by_retrodict(np.arange(9.0), np.linspace(-1, 1, 30), 8, np.full(9, -0.5), 0.1)  # the imports
    print("| Spectrum | retrodict | chi2kink | Best preblur | Time / chi2kink | Time / preblur |")
    print("|---|---|---|---|---|---|")
    for case in cases(int(seeds)):
        compare(problem, *case)


if __name__ == "__main__":
    main(*sys.argv[1:2])
