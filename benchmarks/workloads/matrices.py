"""Responses that are given as matrices."""

from functools import partial
from operator import attrgetter

import numpy as np
from scipy import ndimage, optimize, sparse
from scipy.sparse.linalg import lsqr

import retrodict as rd

from .case import Case, Peer

_SOLVE = "data.npy --sigma 1 -o out.fits"


def dense(is_large, rng):
    matrix = _lorentzians(*((2000, 500) if is_large else (200, 100)), rng)
    places = np.linspace(0, 1, matrix.shape[1])
    centres, widths = rng.uniform((0.15, 0.02), (0.85, 0.08), (3, 2)).T[..., None]
    truth = 3000 / len(places) * np.exp(-(((places - centres) / widths) ** 2)).sum(axis=0)
    data = rng.normal(matrix @ truth, 1)
    run = partial(rd.infer, matrix, rd.GaussianNoise(data, 1.0))
    yield Case("`infer`, `auto`", *_posed(matrix, data, run), (_nnls(matrix, data),), truth)


def atoms(is_large, rng):
    matrix = _lorentzians(*((4000, 1000) if is_large else (200, 100)), rng)
    columns = matrix.shape[1]
    clean = matrix[:, rng.choice(columns, 4)] @ rng.uniform(50, 150, 4)
    data = rng.normal(clean, 1)
    run = partial(rd.find_atoms, matrix, rd.GaussianNoise(data, 1.0), (0, columns - 1))
    posed, peer = _posed(matrix, data, run, "--method atoms"), _nnls(matrix, data, matrix)
    yield Case("`find_atoms`", *posed, (peer,), clean, attrgetter("fit"))


def sparse_rays(is_large, rng):
    """Tomography from 30 directions."""
    side = 128 if is_large else 48
    y, x = np.indices((side, side)).reshape(2, -1) - (side - 1) / 2
    angles = rng.uniform(0, 0.1) + np.arange(30)[:, None] * np.pi / 30
    rays = np.rint(x * np.cos(angles) + y * np.sin(angles) + side).astype(int)
    rows = np.unique(rays + 2 * side * np.arange(30)[:, None], return_inverse=True)[1].ravel()
    matrix = sparse.csr_array((np.ones(rows.size), (rows, np.tile(np.arange(side**2), 30))))
    texture = ndimage.gaussian_filter(rng.normal(size=(side, side)), side / 20)
    truth = 20 / side * np.exp(texture / texture.std())
    data = rng.normal(matrix @ truth.ravel(), 1)
    noise, prior = rd.GaussianNoise(data, 1.0), rd.Entropy(20 / side)
    yield Case(
        "`infer`, sparse, an entropy",
        f"{matrix.shape[0]} x {matrix.shape[1]}",
        partial(rd.infer, matrix, noise, prior),
        f"solve matrix.npz {_SOLVE} --model {20 / side}",
        {"matrix.npz": partial(sparse.save_npz, matrix=matrix), "data.npy": data},
        (Peer("SciPy LSQR, damped by the truth's rms", partial(_lsqr, matrix, data, truth)),),
        truth.ravel(),
    )


def _lorentzians(rows, columns, rng):
    offsets = np.linspace(0, 1, rows)[:, None] - np.linspace(0, 1, columns)
    return 1 / (1 + (offsets / rng.uniform(0.05, 0.07)) ** 2)


def _posed(matrix, data, run, options=""):
    size, files = "{} x {}".format(*matrix.shape), {"matrix.npy": matrix, "data.npy": data}
    return size, run, f"solve matrix.npy {_SOLVE} {options}", files


def _nnls(matrix, data, shown=None):
    def run():
        found = optimize.nnls(matrix, data)[0]
        return found if shown is None else shown @ found

    return Peer("SciPy NNLS", run)


def _lsqr(matrix, data, truth):
    return lsqr(matrix, data, damp=np.mean(truth**2) ** -0.5)[0]
