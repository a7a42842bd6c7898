"""A simulated observation, for the demonstration."""

import numpy as np

from ..io.fits import metadata_from
from ..io.metadata import Image
from ..operators import Convolution

_SIZE = 160


def stars_on_nebula(seed: int) -> dict[str, Image]:
    """The truth, a Moffat PSF, and the photon counts seen through it."""
    from scipy.ndimage import gaussian_filter

    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-12:13, -12:13]
    psf = (1 + (x**2 + y**2) / 25) ** -3.5
    psf /= psf.sum()
    blur = Convolution(psf, (_SIZE, _SIZE))

    y, x = np.indices(blur.grid) / blur.grid[0] - 0.5
    wisps = gaussian_filter(rng.standard_normal(blur.grid), 2)
    shell = np.exp(-(((np.hypot(x, 1.2 * y) - 0.22) / 0.06) ** 2))
    scene = 50 + 2000 * (shell + 0.3 * np.exp(-(x**2 + y**2) / 0.05)) * np.exp(
        0.4 * wisps / wisps.std()
    )
    scene[tuple(rng.integers(0, blur.grid[0], (2, 60)))] += np.geomspace(2e3, 3e4, 60)

    centre = (_SIZE + 1) / 2
    sky = metadata_from({
        "CTYPE1": "RA---TAN", "CRVAL1": 83.8, "CRPIX1": centre, "CDELT1": -1e-4, "CUNIT1": "deg",
        "CTYPE2": "DEC--TAN", "CRVAL2": -5.4, "CRPIX2": centre, "CDELT2": 1e-4, "CUNIT2": "deg",
        "BUNIT": "count",
    })  # fmt: skip
    counts = rng.poisson(blur.apply(scene)).astype(np.int32)
    return {"truth": Image(scene[blur.frame], sky), "psf": Image(psf), "data": Image(counts, sky)}
