"""Crowded fields against the truth: python benchmarks/catalogues.py [FIRST LAST SIZE]"""

import sys
import time

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from yardstick.atoms import crowded_field

import retrodict as rd


def score(seeds, size=32):
    """Sources and entries are matched one to one, within a pixel."""
    found, alone, false, misses, lone_misses, seconds = [], [], [], [], [], []
    for seed in seeds:
        image, psf, truth = crowded_field(seed, size, 30 * size**2 // 32**2)
        start = time.process_time()
        result = rd.find_sources(image, psf, sigma=1.0)
        table = result.components
        seconds.append(time.process_time() - start if result.converged else np.inf)

        apart = cdist(truth[:, :2], np.c_[table["row"], table["column"]])
        pairs = np.array(linear_sum_assignment(np.where(apart < 1, apart, 1e3)))
        sources, entries = pairs[:, apart[tuple(pairs)] < 1]
        is_found, is_bright = np.isin(np.arange(len(truth)), sources), truth[:, 2] > 50
        is_alone = np.sort(cdist(truth[:, :2], truth[:, :2]))[:, 1] > 2
        found += list(is_found[is_bright])
        alone += list(is_found[is_bright & is_alone])
        false += list(~np.isin(np.arange(len(table)), entries)[table["probability"] > 0.9])
        miss = abs(table["flux"][entries] - truth[sources, 2]) / table["flux_error"][entries]
        misses += list(miss)
        lone_misses += list(miss[is_alone[sources]])
    return {
        "found": np.mean(found),
        "found alone": np.mean(alone),
        "false": np.mean(false),
        "within 1": np.mean(np.less(misses, 1)),
        "within 2": np.mean(np.less(misses, 2)),
        "alone within 1": np.mean(np.less(lone_misses, 1)),
        "alone within 2": np.mean(np.less(lone_misses, 2)),
        "median CPU seconds": np.median(seconds),
        "most CPU seconds": max(seconds),
    }


if __name__ == "__main__":
    first, last, size = map(int, sys.argv[1:] or (0, 9, 32))
    rd.find_sources(*crowded_field(size=8, count=2)[:2])  # loads the compiled code
    for name, value in score(range(first, last + 1), size).items():
        print(f"{name:20} {value:.3f}")
