"""Finding point sources, and atoms of any other footprint."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from ..arrays import one_blas_thread
from ..arrays.units import in_unit
from ..likelihoods import Likelihood
from ..tasks.screening import Noise
from .atoms import Atoms
from .intake.images import Images
from .result import in_unit_of
from .settings import recorded


@recorded
@one_blas_thread()
def find_sources(
    data: Any,
    psf: Any,
    *,
    sigma: Any = None,
    noise: Noise = "auto",
    mask: Any = None,
    background: Any = None,
    exposure: Any = None,
    gain: Any = None,
    offset: Any = None,
    read_noise: Any = None,
    saturation: Any = None,
    signed: bool = False,
    mean_atoms: float | None = None,
    mean_amplitude: float | None = None,
    outliers: bool = True,
    fit_scale: bool = True,
    chains: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> Atoms:
    """A probabilistic catalogue of the point sources in an image or a volume, however crowded.

    Positions count pixels' centres from zero. An image from `read_image` adds world coordinates.
    `background` is a known one; by default a smooth sky is fitted. `signed` allows negative
    sources, as in the difference of two images. The PSF and the noise are described as in
    `deconvolve`, and the sampling as in `fit_decay`.
    """
    from ..tasks import sources
    from .sampling import SAMPLING, sampled

    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps |= {"gain": gain, "offset": offset, "read_noise": read_noise, "saturation": saturation}
    given = Images(data, exposure)
    maps = given.maps(noise, **maps)
    mean_amplitude = given.in_signal_unit(mean_amplitude, "mean amplitude")
    settings = sources.Settings(
        noise, maps, outliers, fit_scale, signed, mean_atoms, mean_amplitude
    )
    progress("Measuring the noise")
    described = sources.describe(given.data, given.psf(psf), settings)
    progress(SAMPLING)
    return in_unit_of(sampled(described, seed, chains, draws), given.unit)


@recorded
@one_blas_thread()
def find_atoms(
    footprint: Callable[..., ArrayLike] | ArrayLike,
    likelihood: Likelihood,
    bounds: ArrayLike,
    *,
    nuisance: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    signed: bool = False,
    mean_atoms: float | None = None,
    mean_amplitude: float | None = None,
    outliers: bool = True,
    chains: int | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> Atoms:
    """Massive Inference for data = sum of amplitude footprint(position) + noise.

    Parameters
    ----------
    footprint
        Takes one to three coordinates, and returns what an atom of unit amplitude there adds to
        the data. It must be smooth in them, and is called only to fill a table. Or a matrix, whose
        columns are the footprints at even steps from one bound to the other.
    likelihood
        GaussianNoise or PoissonNoise.
    bounds
        (low, high) for each coordinate. Atoms are equally likely anywhere within them.
    nuisance
        [term, datum...]: shapes, such as a baseline's, whose multiples are fitted too.
    names
        Of the coordinates, for the table; by default position, or x, y and z.
    outliers
        Whether to leave out data that miss every possible fit by 20 errors.

    The others are as in `fit_decay`.
    """
    from ..tasks import custom
    from .sampling import sampled

    unit = getattr(likelihood, "unit", None)
    prior = signed, mean_atoms, in_unit(mean_amplitude, unit, "mean amplitude")
    described = custom.describe(footprint, likelihood, bounds, nuisance, names, prior, outliers)
    return in_unit_of(sampled(described, seed, chains, draws), unit)
