"""How many exponentials are in a decay after a flash? Massive Inference against MEM."""

import sys

import numpy as np
from pictures import panels, save

import retrodict as rd

RATES, AMPLITUDES, NOISE = np.array([0.8, 3.0, 14.0]), np.array([0.6, 1.0, 1.4]), 0.003


def main(folder="."):
    t = np.linspace(0, 4, 250)  # milliseconds
    y = np.random.default_rng(0).normal(np.exp(-np.outer(t, RATES)) @ AMPLITUDES, NOISE)

    atoms = rd.fit_decay(t, y, rates=(0.1, 100))
    spread = rd.fit_decay(t, y, rates=(0.1, 100), method="mem")
    print(atoms.components["rate", "rate_error", "amplitude", "amplitude_error"])

    axes = panels(2, 2, (10, 6.2))
    axes[0, 0].semilogy(t, y, ".", markersize=3, label="data")
    axes[0, 0].semilogy(t, atoms.fit, "k", linewidth=0.8, label="fit")
    axes[0, 0].set(title="The decay", xlabel="time (ms)", ylabel="luminescence")
    axes[0, 0].legend()
    numbers = np.arange(9)
    axes[0, 1].bar(numbers - 0.2, atoms.p_components[numbers], 0.4, label="distinct components")
    axes[0, 1].bar(numbers + 0.2, atoms.p_atoms[numbers], 0.4, color="0.7", label="atoms")
    axes[0, 1].set(title="How many", xlabel="number", ylabel="probability")
    axes[0, 1].legend()
    for own, (name, found) in zip(
        axes[1], {"Massive Inference": atoms, "MEM": spread}.items(), strict=True
    ):
        own.fill_between(found.grid, found.estimate, step="mid")
        own.plot(RATES, [1.1 * found.estimate.max()] * len(RATES), "kv", label="true rates")
        own.set(title=name, xscale="log", xlabel="rate (1/ms)", ylabel="amplitude in a bin")
        own.set_ylim(bottom=0)
    own.legend(loc="center left")
    save(axes, folder, "photolysis", colours=64)
    return atoms, spread


if __name__ == "__main__":
    main(*sys.argv[1:2])
