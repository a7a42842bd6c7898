"""Several fields of blobs, each with a width, a quantum and a model of its own."""

from dataclasses import replace

import numpy as np

from ...arrays import Array
from ..options import Options
from ..smoothing import smoothed
from .blobs import Lesson, Trial

# Against the best single width.
_WIDTHS = 0.9, 2.2, 5.0, 14.0, 40.0
_ROUNDS = 3
# The significance at which a blob takes half of the light under it, at the start.
_PLAIN = 6.0
# The largest first quantum, in errors of a blob.
_LOOSEST = 5.0


def on_many_scales(pilot: Trial, options: Options) -> Trial:
    view = pilot.view
    trial = _parted(pilot).applied(view)
    for _ in range(_ROUNDS):
        options.progress("Learning the scales")
        lesson = trial.lesson()
        del trial  # on a large grid, two would not fit in the memory
        trial = lesson.applied(view)
    return trial


def _parted(pilot: Trial) -> Lesson:
    """Light starts in the narrowest field that shows it plainly, and every field gets a little."""
    view, (field,), image = pilot.view, pilot.balanced, pilot.signal
    del pilot.fit.system
    widest = max(view.widest / 2, 2.5 * field.width)
    widths = [scale * field.width for scale in _WIDTHS if scale * field.width <= widest]
    rest, fields, images = np.ones(image.shape), [], list[Array]()
    for width in widths:
        flux, error = (
            4 * np.pi * (width**2 + 0.1) * smoothed(image, width + 1),
            view.flux_error(width),
        )
        share = rest - rest / (1 + (flux / error / _PLAIN) ** 2)
        # What no field shows is dropped. A wide one would keep it, as a pedestal that data miss.
        rest, share = rest - share, share + 0.03 * widths[0] / width
        quantum = min(field.quantum, _LOOSEST * error)
        fields.append(replace(field, width=width, quantum=quantum, start=share * field.start))
        images.append(share * image)
    return Lesson(fields, images, pilot.fit.seed)
