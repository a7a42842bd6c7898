"""The atom sampler beside Eryn, on three exponentials: python benchmarks/peers_of_atoms.py [STEPS]

It needs `pip install eryn`. Both have the same prior. Effective samples are counted from the
scatter of the mean number of atoms between independent runs: one run can look healthy and be wrong.
"""

import sys
import time

import numpy as np
from scipy import stats
from yardstick.atoms import P_ATOMS, decay

import retrodict as rd

TIMES, DATA = decay()
SIGMA, MOST, RUNS = 0.003, 12, 8
VARIANCE = np.cov(list(P_ATOMS), aweights=list(P_ATOMS.values()), ddof=0)


def ours(seed):
    prior = {"rates": (0.1, 100), "baseline": False, "mean_atoms": 3, "mean_amplitude": 1}
    return rd.fit_decay(TIMES, DATA, sigma=SIGMA, seed=seed, **prior).trace.ravel()


def eryn(seed, steps):
    """Its own birth and death moves, Gaussian steps of several sizes, and parallel tempering."""
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import ProbDistContainer, uniform_dist
    from eryn.state import State

    def log_likelihood(atoms, owners):
        lines = atoms[:, [1]] * np.exp(-np.exp(atoms[:, [0]]) * TIMES)
        fits = np.zeros((owners.max() + 1, len(TIMES)))
        np.add.at(fits, owners, lines)
        # Eryn's prior on the number is flat.
        numbers = stats.poisson.logpmf(np.bincount(owners), 3)
        return numbers - np.sum((fits - DATA) ** 2, axis=1) / (2 * SIGMA**2)

    np.in1d = np.isin  # noqa: NPY201 (Eryn 1.2.6 uses this old name)
    np.random.seed(seed)  # noqa: NPY002 (Eryn draws from it)
    temperatures, walkers = 10, 16
    prior = ProbDistContainer({0: uniform_dist(*np.log([0.1, 100])), 1: stats.expon()})
    sampler = EnsembleSampler(
        walkers,
        {"atoms": 2},
        log_likelihood,
        {"atoms": prior},
        tempering_kwargs={"ntemps": temperatures, "Tmax": 1e6},
        branch_names=["atoms"],
        nleaves_max={"atoms": MOST},
        nleaves_min={"atoms": 1},
        moves=[GaussianMove({"atoms": size**2 * np.eye(2)}) for size in (1e-3, 1e-2, 1e-1)],
        rj_moves=True,
        vectorize=True,
        provide_groups=True,
    )
    is_used = np.broadcast_to(np.arange(MOST) < (2, 6)[seed % 2], (temperatures, walkers, MOST))
    start = State({"atoms": prior.rvs(is_used.shape)}, inds={"atoms": is_used.copy()})
    sampler.run_mcmc(start, steps // 2, burn=steps // 2)
    return sampler.get_nleaves()["atoms"][:, 0].ravel()


def rate(name, sampler, runs):
    start = time.process_time()
    traces = [sampler(seed) for seed in range(runs)]
    seconds = (time.process_time() - start) / runs
    effective = VARIANCE / np.var([trace.mean() for trace in traces], ddof=1)
    chances = np.mean(
        [np.bincount(trace, minlength=MOST + 20)[3:7] / len(trace) for trace in traces], 0
    )
    print(
        f"{name:10} {seconds:6.2f} s a run, {effective / seconds:8.2f} a second, "
        f"P(3..6) {chances.round(3)}"
    )
    return effective / seconds


if __name__ == "__main__":
    steps = int(sys.argv[1]) if sys.argv[1:] else 2000
    ours(0)  # loads the compiled code
    print(f"{'reference':53} {list(P_ATOMS.values())}")
    ratio = rate("retrodict", ours, 100) / rate("Eryn", lambda seed: eryn(seed, steps), RUNS)
    print(f"ratio {ratio:.0f}")
    for seed in (1, 2):
        start = time.perf_counter()
        rd.fit_decay(*decay(seed))
        print(f"a call with nothing given: {time.perf_counter() - start:.2f} s")
