"""A small and a large problem for every method and task, with the peers that can attempt them.

Each is drawn from a seed, and none was used to set a constant of any method.
"""

from . import curves, fourier, matrices, pictures, skies

#: Each takes whether it is the large one, and a generator, and yields cases that share their data.
WORKLOADS = {
    "image": pictures.image,
    "spectrum": pictures.spectrum,
    "stack": pictures.stack,
    "errors": pictures.errors,
    "microscope": pictures.microscope,
    "stars": pictures.stars,
    "sources": pictures.sources,
    "dense": matrices.dense,
    "sparse": matrices.sparse_rays,
    "atoms": matrices.atoms,
    "decay": curves.decay,
    "photons": curves.photons,
    "lines": curves.lines,
    "visibilities": fourier.visibilities,
    "counts": fourier.counts,
    "lensing": skies.lensing,
    "separation": skies.separation,
    "masked": skies.masked,
}
