"""Arrays and transforms: the only package that knows NumPy from CuPy, and which FFT runs."""

from .checks import as_floats, as_map, as_numbers, as_real, is_uniform, thinned
from .cholesky import Cholesky
from .devices import (
    Array,
    Shape,
    beside,
    device_of,
    generator,
    is_on_gpu,
    namespace,
    require_gpu,
    scipy_for,
    to_device,
    to_host,
)
from .fusion import add_scaled, added, dot, fused, mapped, multiply_by, quotient, scaled, summed
from .sweeps import Part, cosine_sweep, fourier_sweep
from .threads import block_length, cores, host_size, in_blocks, map_on_cores, one_blas_thread
from .transforms import (
    ScatteredTransform,
    cosine_frequencies,
    cosine_transform,
    fast_length,
    filtered,
    half_spectrum_frequencies,
    irfft,
    mode_mean,
    padded_filtered,
    rfft,
    unitary_fft,
)

__all__ = [
    "Array", "Cholesky", "Part", "ScatteredTransform", "Shape", "add_scaled", "added", "as_floats",
    "as_map", "as_numbers", "as_real", "beside", "block_length", "cores", "cosine_frequencies",
    "cosine_sweep", "cosine_transform", "device_of", "dot", "fast_length", "filtered",
    "fourier_sweep", "fused", "generator", "half_spectrum_frequencies", "host_size", "in_blocks",
    "irfft", "is_on_gpu", "is_uniform", "map_on_cores", "mapped", "mode_mean", "multiply_by",
    "namespace", "one_blas_thread", "padded_filtered", "quotient", "require_gpu", "rfft", "scaled",
    "scipy_for", "summed", "thinned", "to_device", "to_host", "unitary_fft",
]  # fmt: skip
