"""A NIFTy model of a log-normal field plus point sources, for counts. Needs nifty 9."""

import logging

import nifty.cl as ift
import numpy as np
from scipy import fft


def nifty_estimate(problem, rounds=6, pairs=3):
    """The posterior mean and deviation, by metric Gaussian variational inference."""
    logging.getLogger("NIFTy").setLevel(logging.ERROR)
    ift.logger.setLevel(logging.ERROR)
    half = len(problem.psf) // 2
    shape = tuple(fft.next_fast_len(n + 2 * half) for n in problem.data.shape)
    inside = tuple(slice(half, half + n) for n in problem.data.shape)
    space = ift.RGSpace(shape, distances=1.0)

    level = np.log(np.median(problem.data))
    field = ift.SimpleCorrelatedField(space, level, (1, 0.3), (1, 0.5), (0.5, 0.3), None, (-4, 1))
    points = ift.InverseGammaOperator(space, alpha=0.8, q=0.05).ducktape("points")
    sky = field.exp() + points

    kernel = np.zeros(shape)
    kernel[tuple(map(slice, problem.psf.shape))] = problem.psf
    transform = ift.FFTOperator(space)
    transfer = ift.makeField(transform.target, fft.fft2(np.roll(kernel, -half, (0, 1))))
    real = ift.Realizer(space)
    blur = real @ transform.inverse @ ift.makeOp(transfer) @ transform @ real.adjoint
    outside = np.ones(shape, bool)
    outside[inside] = False
    crop = ift.MaskOperator(ift.makeField(space, outside))
    counts = ift.makeField(crop.target, problem.data.astype(int).ravel())

    samples = ift.optimize_kl(
        ift.PoissonianEnergy(counts) @ crop @ blur @ sky,
        rounds,
        pairs,
        ift.NewtonCG(ift.AbsDeltaEnergyController(0.5, iteration_limit=10)),
        ift.AbsDeltaEnergyController(0.05, iteration_limit=100),
        nonlinear_sampling_minimizer=None,
        output_directory=None,
    )
    mean, variance = samples.sample_stat(sky)
    return mean.asnumpy()[inside], np.sqrt(variance.asnumpy())[inside]
