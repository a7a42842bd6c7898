"""The drawing that the examples share."""

from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image


def panels(rows, columns, size, **options):
    """The axes of a new figure, which needs no display."""
    return Figure(size, layout="compressed").subplots(rows, columns, **options)


def show(axes, image, title, **options):
    axes.set(title=title, xticks=[], yticks=[])
    return axes.imshow(image, **({"cmap": "gray"} | options))


def save(axes, folder, name, colours=128):
    """Write the figure of these axes with a palette, which makes its file a third as large."""
    path, drawn = Path(folder) / f"{name}.png", BytesIO()
    np.ravel(axes)[0].figure.savefig(drawn, dpi=90, bbox_inches="tight")
    picture = Image.open(drawn).convert("RGB")
    palette = picture.quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=3)
    path.parent.mkdir(parents=True, exist_ok=True)
    palette.save(path, optimize=True)
    print("Wrote", path)
