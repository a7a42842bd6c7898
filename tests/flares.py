"""Small flares behind rings of baselines, with their data summed directly."""

import numpy as np

import retrodict as rd

SHAPE, PIXEL = (25, 32), 2.0
PITCHES = 8.0, 14.0, 24.0, 41.0, 70.0, 122.0
#: Flux, x, y and standard deviation.
SOURCES = (60.0, 11.0, -6.0, 2.5), (40.0, -9.0, 8.0, 3.5)


def axes(shape=SHAPE, pixel=PIXEL):
    return [(np.arange(n) - (n - 1) / 2) * pixel for n in shape]


def scene(shape=SHAPE, pixel=PIXEL, sources=SOURCES):
    y, x = axes(shape, pixel)
    blobs = [np.exp(-((x - a) ** 2 + (y[:, None] - b) ** 2) / (2 * w**2)) for _, a, b, w in sources]
    return sum(one[0] * blob / blob.sum() for one, blob in zip(sources, blobs, strict=True))


def rings(each=12):
    pitch = np.repeat(PITCHES, each)
    k = np.exp(1j * (np.pi * np.arange(len(pitch)) / each + pitch)) / pitch
    return k.real, k.imag, pitch


def phasors(u, v, shape=SHAPE, pixel=PIXEL, centre=(0, 0)):
    """[row, pixel]"""
    y, x = axes(shape, pixel)
    turns = u[:, None, None] * (x + centre[0]) + v[:, None, None] * (y[:, None] + centre[1])
    return np.exp(2j * np.pi * turns).reshape(len(u), -1)


def observe(truth=None, sigma=2.0, seed=0, each=12):
    """u, v, the visibilities and their errors."""
    truth, (u, v, _) = scene() if truth is None else truth, rings(each)
    noise = np.random.default_rng(seed).normal(size=(len(u), 2)) @ [1, 1j]
    sigma = np.broadcast_to(sigma, u.shape).astype(float)
    return u, v, phasors(u, v, truth.shape) @ truth.ravel() + sigma * noise, sigma


def image(u, v, values, sigma, method="mem", **options):
    grid = {"shape": SHAPE, "pixel": PIXEL}
    return rd.image_visibilities(u, v, values, sigma, method=method, **(grid | options))


def modulated(truth=None, exposure=0.3, amplitude=0.8, background=1.0, seed=0):
    """Counts, their collimators, and the pattern of each bin over the pixels."""
    truth, rng = scene() if truth is None else truth, np.random.default_rng(seed)
    u, v, pitch = (np.repeat(values, 6) for values in rings())
    angle, phase = np.arctan2(-v, u), rng.uniform(0, 2 * np.pi, len(u))
    time = exposure * rng.uniform(0.5, 1.5, len(u))
    patterns = 1 + amplitude * (phasors(u, v) * np.exp(1j * phase)[:, None]).real
    counts = rng.poisson((background + time * (patterns @ truth.ravel())).clip(0)).astype(float)
    return counts, rd.Collimators(pitch, angle, phase, amplitude, time, background), patterns


def error(post, truth=None):
    truth = scene() if truth is None else truth
    return np.linalg.norm(post.estimate - truth) / np.linalg.norm(truth)
