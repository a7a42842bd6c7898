"""Every method and task, in Python and as a command, beside the fastest peer that is installed.

It prints the table in docs/performance.md, and exits with status 1 if any fit did not converge.
Beyond the test extra, the peers are diplib, psfmodels and xrayvisim, which needs Python 3.12.
"""

import argparse
import compileall
import logging
import os
import platform
import subprocess
import sys
import tempfile
import warnings
import zlib
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from workloads import WORKLOADS

import retrodict
from retrodict.arrays import cores

# Work is repeated until it has taken this many seconds, and its least time is kept.
_PATIENCE = 0.7
_HEADINGS = "Task", "Input", "Python", "Command", "Fastest peer", "Its time", "Error", "Its error"


def least_time(work, patience=_PATIENCE):
    times = []
    while sum(times) < patience:
        start = perf_counter()
        result = work()
        times.append(perf_counter() - start)
    return result, min(times)


def python(*words, folder=None):
    return subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)


def text_of(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")


def hardware():
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    threads = os.environ.get("OPENBLAS_NUM_THREADS", "unset")
    return (
        f"{cores()} cores of {names[0] if names else platform.processor()}, {platform.system()}, "
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"OPENBLAS_NUM_THREADS {threads}."
    )


def start_up():
    def seconds(*words):
        done, least = least_time(partial(python, *words))
        done.check_returncode()
        return least

    numpy = seconds("-c", "import numpy")
    heading("Start-up", "Time", "Twice `import numpy`, plus 0.15 s")
    for name, words in {
        "import retrodict": ("-c", "import retrodict"),
        "retrodict --help": ("-m", "retrodict", "--help"),
    }.items():
        row(f"`{name}`", text_of(seconds(*words)), text_of(2 * numpy + 0.15))
    print()


def cases(name, is_large, seed):
    return WORKLOADS[name](is_large, np.random.default_rng([seed, zlib.crc32(name.encode())]))


class Table:
    def __init__(self):
        self.faults, self._peers, self._warm = [], {}, set()

    def add(self, case):
        result, seconds = self._warm_time(case.task, case.run)
        ours = self._checked(seconds, getattr(result, "converged", True), case, "did not converge")
        name, theirs, answer = self._fastest(case.peers)
        answers = (None, None) if case.truth is None else (case.answer(result), answer)
        errors = ("" if one is None else f"{case.error(one):.2g}" for one in answers)
        del result
        row(case.task, case.size, ours, self._command(case), name, theirs, *errors)

    def _warm_time(self, name, work):
        """The first call pays for imports and for loading compiled code, and is not counted."""
        if name not in self._warm:
            work()
            self._warm.add(name)
        return least_time(work)

    def _command(self, case):
        if not case.command:
            return ""
        with tempfile.TemporaryDirectory() as folder:
            case.write(Path(folder))
            words = "-m", "retrodict", *case.command.split(), "--overwrite"
            done, seconds = least_time(partial(python, *words, folder=folder))
        return self._checked(seconds, not done.returncode, case, done.stderr.strip())

    def _checked(self, seconds, is_sound, case, fault):
        if not is_sound:
            self.faults.append(f"{case.task}, {case.size}: {fault}")
        return text_of(seconds) + ", failed" * (not is_sound)

    def _fastest(self, peers):
        """Its name with those that are missing, its time, and its answer."""
        for peer in peers:
            if peer not in self._peers:
                try:
                    self._peers[peer] = self._warm_time(peer.name, peer.run)
                except ImportError:
                    self._peers[peer] = None
        missing = [f"{peer.name}: missing" for peer in peers if not self._peers[peer]]
        present = [peer for peer in peers if self._peers[peer]]
        if not present:
            return "; ".join(missing), "", None
        best = min(present, key=lambda peer: self._peers[peer][1])
        answer, seconds = self._peers[best]
        return "; ".join([best.name, *missing]), text_of(seconds), answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    known = ["start", *WORKLOADS]
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(known)}")
    parser.add_argument("--size", choices=["small", "large"], help="by default both")
    parser.add_argument("--seed", type=int, default=0, help="for the scenes, PSFs and noise")
    asked = parser.parse_args()
    if unknown := set(asked.names) - set(known):
        parser.error(f"there is no workload {min(unknown)!r}")
    names, table = asked.names or known, Table()
    # The peers talk. What does not converge is listed at the end.
    warnings.simplefilter("ignore")
    logging.disable()
    compileall.compile_dir(Path(retrodict.__file__).parent, quiet=1)  # as an installer does
    print(hardware(), end="\n\n")
    if "start" in names:
        start_up()
    if names := [name for name in names if name in WORKLOADS]:
        heading(*_HEADINGS)
    for name in names:
        for size in [asked.size] if asked.size else ["small", "large"]:
            for case in cases(name, size == "large", asked.seed):
                table.add(case)
    sys.exit("\n".join(table.faults) or None)


if __name__ == "__main__":
    main()
