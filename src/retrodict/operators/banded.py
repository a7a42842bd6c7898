"""A banded matrix on either axis of an image, as a few small dense products."""

import numpy as np

from ..arrays import Array, beside, is_on_gpu

# Rows in a block: enough for a quick product, and few enough that most of the band is in use.
_BLOCK = 48


class Banded:
    def __init__(self, matrix: Array) -> None:
        self._length, self._blocks = len(matrix), []
        self._on_gpu: dict[int, Array] = {}
        self._width = matrix.shape[1]
        size = _BLOCK if len(matrix) > 3 * _BLOCK else len(matrix)
        for start in range(0, len(matrix), size):
            rows = slice(start, start + size)
            used = np.flatnonzero(matrix[rows].any(axis=0))
            columns = slice(used.min(initial=matrix.shape[1]), used.max(initial=-1) + 1)
            block = matrix[rows, columns]
            self._blocks.append((rows, columns, {8: block.copy(), 4: block.astype(np.float32)}))

    def down(self, image: Array) -> Array:
        """matrix @ image"""
        if is_on_gpu(image):
            return self._whole(image) @ image
        product = np.empty((self._length, image.shape[1]), image.dtype)
        for rows, columns, block in self._blocks:
            np.matmul(block[image.itemsize], image[columns], out=product[rows])
        return product

    def across(self, image: Array) -> Array:
        """image @ matrix.T"""
        if is_on_gpu(image):
            return image @ self._whole(image).T
        product = np.empty((len(image), self._length), image.dtype)
        for rows, columns, block in self._blocks:
            np.matmul(image[:, columns], block[image.itemsize].T, out=product[:, rows])
        return product

    def _whole(self, image: Array) -> Array:
        """On a GPU one large product is quicker than many small ones."""
        if image.itemsize not in self._on_gpu:
            matrix = self.down(np.eye(self._width, dtype=image.dtype))
            self._on_gpu[image.itemsize] = beside(matrix, image)
        return self._on_gpu[image.itemsize]
