"""What a `Sky` shows in its report."""

import numpy as np
from matplotlib.figure import Figure

from ..arrays import Array
from ..report.sky import Curve, Picture, draw_sky
from ..tasks.sky.pixels import Healpix
from .sky import KINDS, Sky

_WIDTH = 640


def draw(sky: Sky, figure: Figure, title: str) -> None:
    pixels = sky._pixels
    is_masked = pixels.picture(sky.mask, _WIDTH) == 1

    def picture(image: Array) -> Array:
        """Of temperature."""
        first = image if image.shape == pixels.shape else image[0]
        return np.where(is_masked, np.nan, pixels.picture(first, _WIDTH))

    leading = next(iter(sky.values()))
    maps = [
        Picture(
            f"{name} ({one.unit})", picture(one._maps.estimate()), name in ("cmb", "kinetic_sz")
        )
        for name, one in sky.items()
    ]
    maps.insert(1, Picture(f"error of {leading.name}", picture(leading.std()), is_signed=False))
    if leading.is_polarised:
        both = zip("EB", (leading.e, leading.b), strict=True)
        maps += [Picture(f"{leading.name}, {kind} modes", picture(one), True) for kind, one in both]
    residuals = [
        Picture(
            f"{ghz:.4g} GHz residual (uK), misfit {misfit:.3g}", picture(sky.residual(index)), True
        )
        for index, (ghz, misfit) in enumerate(zip(sky.frequencies, sky.misfits, strict=True))
    ]
    curves = []
    for kind in KINDS:
        for name, other in sky._spectra(kind).powers:
            if name == other:
                found = sky[name].spectrum(kind)
                curves.append(Curve(name, kind, found.multipole, found.power, found.error))
    draw_sky(figure, maps, residuals, curves, sky.summary(), isinstance(pixels, Healpix), title)
