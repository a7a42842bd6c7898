"""Tiles: whether they give the whole answer, and whether they keep to their memory.

python benchmarks/tiles.py agreement [--side 512] [--memory 300MB] [--pictures FOLDER]
python benchmarks/tiles.py cap [--side 16384] [--cap 4GB] [--methods mem] [--folder SCRATCH]
python benchmarks/tiles.py footprint [--side 1024]

`cap` and `footprint` need Linux. `cap` needs 21 bytes of disk for each pixel.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from math import prod
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter, sleep

import numpy as np
import psutil
import zarr
from astropy.io import fits
from matplotlib.image import imsave
from scipy import ndimage
from skimage import color, data
from yardstick import images

import retrodict as rd
from retrodict.memory import as_bytes, size_text
from retrodict.methods import METHODS
from retrodict.scale.footprint import footprint

CASES = {"photograph": "camera-g6-40", "stars": "stars-g6-40", "volume": "vol-wf-P"}


def astronaut():
    return 255 * color.rgb2gray(data.astronaut())


def problem(name, side):
    """Mirrored copies of a small scene. A volume has a quarter of the side, and 24 planes."""
    small = astronaut() if name == "photograph" else images.problem(CASES[name]).truth
    shape = (40, side // 4 + 16, side // 4 + 16) if small.ndim == 3 else (side + 20,) * 2
    scene = np.pad(small, [(0, n) for n in shape], "symmetric")[tuple(map(slice, shape))]
    return images.problem(CASES[name], scene=scene)


def agreement(
    side=512, methods=("mem", "wiener", "auto"), scenes=CASES, memory=None, pictures=None
):
    """A seam would show as a difference, where tiles fade, that is not small against the error."""
    print(
        "| Scene | Method | Tiles | Whole, dB | Tiled, dB | Difference in the joins | Elsewhere |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in scenes:
        case = problem(name, side)
        how = {"memory": memory} if memory else {"tile": case.data.shape[-1] // 2}
        for method in methods:
            whole = rd.deconvolve(case.data, case.psf, method=method).estimate
            tiled = rd.deconvolve(case.data, case.psf, method=method, **how)
            difference = (tiled.estimate - whole) / np.std(whole - case.truth)
            tiling, cover = tiled._plan.tilings[0], np.zeros(whole.shape, int)
            for tile in tiling:
                cover[tiling.kept(tile)] += 1
            joins, rest = (np.sqrt(np.mean(difference[at] ** 2)) for at in (cover > 1, cover == 1))
            print(
                f"| {name} | {method} | {prod(tiling.counts)} | {case.psnr(whole):.3f} "
                f"| {case.psnr(tiled.estimate):.3f} | {joins:.1%} | {rest:.1%} |",
                flush=True,
            )
            if pictures:
                plane = difference if whole.ndim == 2 else difference[len(whole) // 2]
                path = Path(pictures, f"{name}-{method}.png")
                imsave(path, plane, vmin=-0.25, vmax=0.25, cmap="RdBu")


def write_photograph(path, side, psf):
    """Some rows at a time. It returns one period of the scene, and of its blurred image."""
    truth, rng = np.pad(astronaut(), (0, 512), "symmetric"), np.random.default_rng(0)
    clean = ndimage.convolve(truth, psf, mode="wrap")
    header = fits.PrimaryHDU(np.broadcast_to(np.float32(0), (side, side))).header
    with fits.StreamingHDU(path, header) as file:
        for rows in np.array_split(np.arange(side), -(-side // 256)):
            part = clean[np.ix_(rows % 1024, np.arange(side) % 1024)]
            file.write((part + clean.std() / 100 * rng.standard_normal(part.shape)).astype("f4"))
    return truth, clean


def peak_of(command, limit):
    """The most resident memory of a command and its children, whose address space is capped."""
    capped = psutil.Popen(
        command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    )
    peak = 0
    while capped.poll() is None:
        with suppress(psutil.Error):
            tree = [capped, *capped.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in tree))
        sleep(0.1)
    if capped.returncode:
        raise subprocess.CalledProcessError(capped.returncode, command)
    return max(peak, 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def cap(side=16384, methods=("mem",), cap="4GB", folder=None):
    """From FITS to OME-Zarr, with the error map. The command is not told of the cap."""
    psf = images.point_spread("g6", 2)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        image, output = Path(scratch, "data.fits"), Path(scratch, "out.ome.zarr")
        truth, clean = write_photograph(image, side, psf)
        np.save(Path(scratch, "psf.npy"), psf)
        for method in methods:
            command = [sys.executable, "-m", "retrodict", "deconvolve", image, "--overwrite"]
            command += ["--psf", Path(scratch, "psf.npy"), "--method", method, "-o", output]
            start = perf_counter()
            peak = peak_of(command, as_bytes(cap))
            seconds, estimate = perf_counter() - start, zarr.open_array(output / "0")
            squares = [
                np.mean((estimate[row : row + 1024, at : at + 1024] - truth) ** 2)
                for row in range(0, side - 1023, 1024)
                for at in range(0, side - 1023, 1024)
            ]
            gains = 10 * np.log10(np.mean((clean - truth) ** 2) / np.array(squares))
            print(
                f"{side} x {side}, {method}, under a cap of {cap}: {seconds:.0f} s, peak "
                f"{size_text(peak)}; squares of 1024 gain {gains.min():.2f} to {gains.max():.2f} dB"
            )


def bytes_taken(name, side, method):
    """By a fit and its error map, and by the table's estimate of them."""
    case = problem(name, side)
    rd.deconvolve(case.data[..., :24, :24], case.psf, method=method).std()
    before = psutil.Process().memory_info().rss
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    post = rd.deconvolve(case.data, case.psf, method=method)
    post.std()
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    ndim = case.data.ndim
    fields = prod(post.hidden.shape[:-ndim]) + len(post.choices.get("members", [method])) - 1
    allowed = footprint(method, fields, 1, case.psf.shape, (1,) * ndim, on_gpu=False)
    return fields, (peak - before) / case.data.size, allowed(case.data.shape) / case.data.size


def footprints(side=1024, methods=METHODS, scenes=("photograph",)):
    print("| Scene | Method | Fields | Bytes a pixel | Allowed |\n|---|---|---|---|---|")
    for name in scenes:
        for method in methods:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                fields, taken, allowed = fresh.submit(bytes_taken, name, side, method).result()
            print(f"| {name} | {method} | {fields} | {taken:.0f} | {allowed:.0f} |", flush=True)


if __name__ == "__main__":
    parts = {"agreement": agreement, "cap": cap, "footprint": footprints}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--side", type=int)
    for option in ("--methods", "--scenes"):
        parser.add_argument(option, nargs="+")
    for option in ("--memory", "--pictures", "--cap", "--folder"):
        parser.add_argument(option)
    given = vars(parser.parse_args())
    parts[given.pop("part")](**given)
