"""Whether residuals look like noise."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array


@dataclass(frozen=True)
class Verdict:
    looks_like_noise: bool
    sentence: str
    #: Between neighbouring residuals.
    correlation: float

    def as_record(self) -> dict[str, str | bool | float]:
        return {
            "residuals": self.sentence,
            "residuals_look_like_noise": self.looks_like_noise,
            "residual_correlation": self.correlation,
        }


def judge(
    residuals: Array, axes: tuple[int, ...], good: float, *, is_counts: bool = False
) -> Verdict:
    """`residuals` are in deviations, and NaN where missing. `axes` are those with neighbours."""
    if np.iscomplexobj(residuals):
        residuals, axes = np.array([residuals.real, residuals.imag]), tuple(a + 1 for a in axes)
    seen = np.isfinite(residuals)
    z, count = np.ascontiguousarray(np.where(seen, residuals, 0)), int(seen.sum())
    power, fitted = float(np.sum(z**2)), min(good / count, 0.99)
    size = np.sqrt(power / count / (1 - fitted))
    correlation = _neighbour_correlation(z, seen, axes) if power else 0.0
    worst = _strongest_patch(z, axes, is_counts)

    faults = []
    if size > 1.1 + 3 / np.sqrt(count * (1 - fitted)):
        faults.append(f"they are {size:.1f} times as large as the errors allow")
    if correlation > 0.1 + 4 / np.sqrt(count):
        faults.append(f"neighbours are correlated ({correlation:.2f})")
    if worst > np.sqrt(2 * np.log(count + 1)) + 2:
        faults.append(f"they hold a feature of {worst:.0f} sigma")
    if faults:
        sentence = (
            f"The residuals do not look like plain noise: {', and '.join(faults)}. "
            "The noise may be correlated or uneven, or the response wrong."
        )
    elif size < 0.8 - 3 / np.sqrt(count * (1 - fitted)):
        sentence = (
            f"The residuals look like noise, but only {size:.2f} times as large as the errors."
        )
    else:
        sentence = "The residuals look like noise: of the right size, with no pattern left."
    return Verdict(not faults, sentence, correlation)


def _neighbour_correlation(z: Array, seen: Array, axes: tuple[int, ...]) -> float:
    products = pairs = 0.0
    for axis in axes:
        lines, known = np.moveaxis(z, axis, 0), np.moveaxis(seen, axis, 0)
        products += float(np.sum(lines[1:] * lines[:-1]))
        pairs += np.count_nonzero(known[1:] & known[:-1])
    return float(products / max(pairs, 1) / np.mean(z[seen] ** 2))


def _strongest_patch(z: Array, axes: tuple[int, ...], is_counts: bool) -> float:
    """The most significant sum over blocks of 1, 2, 4 and 8 a side."""
    worst, members = 0.0, 1
    for _ in range(4):
        # A few counts have a long tail, so only their sums can be judged as Gaussian.
        if members >= 64 or not is_counts:
            worst = max(worst, float(abs(z).max()) / np.sqrt(members))
        for axis in axes:
            if z.shape[axis] > 1:
                z, members = np.add.reduceat(z, range(0, z.shape[axis], 2), axis), 2 * members
    return worst
