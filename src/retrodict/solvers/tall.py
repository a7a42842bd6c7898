"""QR of a matrix with far more rows than columns, in blocks that stay in the cache.

The steps of a QR are too short for BLAS's threads, which on a busy machine slow it a hundredfold.
"""

import numpy as np

from ..arrays import Array, one_blas_thread

_BLOCK = 1024


def triangle_of(matrix: Array) -> Array:
    """R alone."""
    if len(blocks := _blocks(matrix)) == 1:
        return np.asarray(np.linalg.qr(matrix, mode="r"))
    with one_blas_thread():
        return triangle_of(np.vstack([np.linalg.qr(block, mode="r") for block in blocks]))


def tall_qr(matrix: Array) -> tuple[Array, Array]:
    with one_blas_thread():
        return np.linalg.qr(matrix) if len(_blocks(matrix)) == 1 else _by_blocks(matrix)


def _by_blocks(matrix: Array) -> tuple[Array, Array]:
    blocks = _blocks(matrix)
    frame, triangles = np.empty_like(matrix, order="C"), []
    for block, own in zip(blocks, _blocks(frame), strict=True):
        own[:], triangle = np.linalg.qr(block)
        triangles.append(triangle)
    turns, triangle = tall_qr(np.vstack(triangles))
    for own, turn in zip(_blocks(frame), np.split(turns, len(blocks)), strict=True):
        own[:] = own @ turn
    return frame, triangle


def _blocks(matrix: Array) -> list[Array]:
    return np.array_split(matrix, max(len(matrix) // max(_BLOCK, 8 * matrix.shape[1]), 1))
