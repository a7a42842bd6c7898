"""Turning a PSF as it arrives into one that keeps flux and position."""

import numpy as np

from ...arrays import Array, Shape

# The most elements a side that the search for a pedestal looks at.
_SAMPLE = {1: 100_000, 2: 300, 3: 48}


def check_psf(psf: Array) -> None:
    if not np.isfinite(psf).all():
        raise ValueError("The PSF holds NaN or infinite values.")
    if not psf.any():
        raise ValueError("The PSF is empty: it has no element other than zero.")


def without_pedestal(psf: Array) -> tuple[Array, list[str]]:
    """Like the steps that follow, it returns notes of what was done or noticed."""
    if pedestal := _pedestal(psf):
        return psf - pedestal, [f"A pedestal of {pedestal:.3g} was subtracted from the PSF."]
    return psf, []


def normalised(psf: Array) -> tuple[Array, list[str]]:
    """With unit sum, and odd sides whose middle is the centre."""
    total, notes = float(psf.sum()), []
    if total <= 1e-3 * abs(psf).sum():
        raise ValueError(f"The PSF sums to {total:.3g}, but it must pass a positive flux.")
    if abs(total - 1) > 1e-3:
        notes.append(f"The PSF summed to {total:.4g}, and was normalised.")
    for axis in range(psf.ndim):
        psf = _with_odd_length(psf, axis)
    middle = np.array(psf.shape) // 2
    peak = core_centre(psf) - middle
    if abs(peak).max() > 1 and abs(_centroid(psf.clip(0)) - middle).max() > 0.5:
        shift = ", ".join(f"{offset:+.1f}" for offset in peak)
        notes.append(
            f"The PSF is off centre by ({shift}) pixels, so the estimate is shifted the other way."
        )
    return psf / total, notes


def trimmed(
    psf: Array, field: Shape, *, is_open: bool, for_counts: bool
) -> tuple[Array, list[str]]:
    """Without the parts that these data cannot use."""
    notes = []
    if for_counts and psf.min() < 0:
        if psf.min() < -1e-4 * psf.max():
            notes.append("The PSF's negative values were set to zero, since counts cannot be.")
        psf = psf.clip(0)
    psf = cropped(psf, field if is_open else psf.shape)
    return psf / psf.sum(), notes


def padded_alike(psfs: list[Array]) -> list[Array]:
    """Odd-sided PSFs, each centred in the largest one's shape."""
    shape = np.max([psf.shape for psf in psfs], axis=0)
    return [np.pad(psf, (np.subtract(shape, psf.shape) // 2).reshape(-1, 1)) for psf in psfs]


def _pedestal(psf: Array) -> float:
    """The level of the outskirts, if they are flat. True wings keep falling."""
    if max(psf.shape) < 9:
        return 0.0
    lines = [(np.arange(n) - (n - 1) / 2) / (n / 2) * (n >= 9) for n in psf.shape]
    size, total, peak = psf.size, psf.sum(), psf.max()
    steps = [slice(None, None, -(-n // _SAMPLE[psf.ndim])) for n in psf.shape]
    psf, lines = psf[tuple(steps)], [line[step] for line, step in zip(lines, steps, strict=True)]
    radius = np.sqrt(sum(line**2 for line in np.ix_(*lines)))
    inner, outer = psf[(radius > 0.6) & (radius <= 0.8)], psf[radius > 0.8]
    level = float(np.median(outer))
    scatter = 1.5 * float(np.median(abs(outer - level))) / np.sqrt(outer.size)
    is_flat = abs(np.median(inner) - level) < 0.2 * abs(level) + 4 * scatter
    matters = abs(level) > 4 * scatter and abs(level) * size > 1e-3 * abs(total)
    if not (is_flat and matters and level < 0.9 * peak):
        return 0.0
    # What is left of the core in the outskirts is least in the far corners.
    return float(np.median(psf[radius >= np.quantile(radius, 0.85)]))


def _with_odd_length(psf: Array, axis: int) -> Array:
    """An even side has three candidate centres. The PSF's core says which was meant."""
    length = psf.shape[axis]
    if length % 2:
        return psf
    offset = core_centre(psf)[axis] - length // 2
    lines = np.moveaxis(psf, axis, -1)
    zero = np.zeros_like(lines[..., :1])
    if abs(offset + 0.5) < 0.2:  # between two pixels: resample, without blurring
        places = np.arange(length + 1)[:, None] - 0.5 - np.arange(length)
        lines = lines @ (np.sinc(places) * np.sinc(places / 8) * (abs(places) < 8)).T
    else:
        lines = np.concatenate([zero, lines] if abs(offset + 1) < 0.2 else [lines, zero], axis=-1)
    return np.moveaxis(lines, -1, axis)


def core_centre(psf: Array) -> Array:
    level = 0.4 * psf.max()
    core = psf > level
    return np.average(np.argwhere(core), axis=0, weights=psf[core] - level)


def _centroid(weights: Array) -> Array:
    indices: tuple[Array, ...] = np.indices(weights.shape, sparse=True)
    return np.array([np.sum(index * weights) for index in indices]) / weights.sum()


def cropped(psf: Array, field: Shape) -> Array:
    """Without the parts that are empty, or too far out to join two pixels of the frame."""
    for axis, n in enumerate(field):
        middle = psf.shape[axis] // 2
        profile = abs(psf).sum(axis=tuple(other for other in range(psf.ndim) if other != axis))
        lit = np.flatnonzero(profile > 1e-9 * profile.sum())
        reach = min(int(abs(lit - middle).max()), n - 1)
        psf = psf.take(range(middle - reach, middle + reach + 1), axis)
    if psf.sum() <= 0:
        raise ValueError("The PSF has no light within the data's size of its centre.")
    return psf
