"""Lenses that are not the yardstick's: other haloes, and mass that is no sum of NFW haloes."""

import numpy as np
from scipy import ndimage
from yardstick import cluster

# Three fields wide, so that mass beyond the edge shears the galaxies too.
FINE = 2
SIDE, STEP = 3 * FINE * cluster.SIZE, cluster.PIXEL / FINE
AXIS = (np.arange(SIDE) - (SIDE - 1) / 2) * STEP
PLACE = AXIS + 1j * AXIS[:, None]
K = np.fft.fftfreq(SIDE) + 1j * np.fft.fftfreq(SIDE)[:, None]


def somewhere(rng, reach):
    return complex(*rng.uniform(-reach, reach, 2))


def stretched(rng, centre, ratio):
    offset = (PLACE - centre) * np.exp(2j * np.pi * rng.random())
    return np.hypot(offset.real * ratio**0.5, offset.imag / ratio**0.5)


def other_haloes(seed):
    """One to four NFW haloes."""
    rng = np.random.default_rng([seed, 1])
    haloes = [(somewhere(rng, 3), rng.uniform(0.15, 0.28), rng.uniform(1.0, 2.0))]
    for _ in range(rng.integers(4)):
        haloes.append((somewhere(rng, 7), rng.uniform(0.08, 0.2), rng.uniform(0.5, 1.3)))
    return cluster.problem(seed, tuple(haloes))


def merger(seed):
    """Two flattened isothermal haloes with cores, and a third beyond the edge."""
    rng = np.random.default_rng([seed, 2])
    centres = somewhere(rng, 2) - 1.5, somewhere(rng, 2) + 1.5, 10 + somewhere(rng, 1)
    radii = (stretched(rng, centre, rng.uniform(0.4, 0.7)) for centre in centres)
    return observed(seed, sum(0.2 * (1 / np.hypot(r, 0.4) - 1 / np.hypot(r, 6)) for r in radii))


def filament(seed):
    """A curved ridge, and a flat disc."""
    rng = np.random.default_rng([seed, 3])
    offset = (PLACE - somewhere(rng, 1)) * np.exp(2j * np.pi * rng.random())
    ridge = np.exp(-((abs(offset + 4) - 6) ** 2) / 0.8 - (np.angle(offset + 4) / 0.9) ** 4)
    return observed(seed, 0.2 * ridge + 0.15 * np.exp(-((abs(offset + 3) / 1.8) ** 6)))


def web(seed):
    """A log-normal random field."""
    white = np.random.default_rng([seed, 4]).standard_normal((SIDE, SIDE))
    field = np.fft.ifft2(np.fft.fft2(white) * np.exp(-8 * abs(K)) / (abs(K) + 0.01) ** 1.3).real
    return observed(seed, 0.05 * (np.exp(0.8 * field / field.std()) - 1.38))


def observed(seed, convergence):
    """The yardstick's galaxies and holes, behind this mass."""
    blank = cluster.problem(seed, ((0j, 0.0, 1.0),))
    shear = np.fft.ifft2(np.fft.fft2(convergence - convergence.mean()) * np.exp(2j * np.angle(K)))
    pixels = np.array([blank.position.imag, blank.position.real]) / STEP + (SIDE - 1) / 2
    g = ndimage.map_coordinates(shear / (1 - convergence), pixels, order=1)
    g, e = np.where(abs(g) > 1, 1 / g.conj(), g), blank.ellipticity
    inside = convergence[SIDE // 3 : -SIDE // 3, SIDE // 3 : -SIDE // 3]
    truth = inside.reshape(cluster.SIZE, FINE, cluster.SIZE, FINE).mean(axis=(1, 3))
    return cluster.Problem(blank.position, (e + g) / (1 + g.conj() * e), truth)


SCENES = {
    "yardstick": cluster.problem,
    "other haloes": other_haloes,
    "merger": merger,
    "filament": filament,
    "web": web,
}
