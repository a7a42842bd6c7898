"""What the commands that make images from Fourier data share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import number_or
from .help import Command

if TYPE_CHECKING:
    from ..api import SourceImage

Shape = Annotated[
    tuple[int, int] | None,
    typer.Option(metavar="ROWS COLUMNS", help="The grid's; by default from the data."),
]
Pixel = Annotated[
    str | None,
    typer.Option(metavar="ANGLE", help="A pixel's side: 2uas, or 2 in the file's unit."),
]
Centre = Annotated[
    tuple[str, str],
    typer.Option(metavar="X Y", help="The grid's middle, west and north of the phase centre."),
]
Width = Annotated[
    str | None, typer.Option(metavar="ANGLE", help="The prior's correlation; by default fitted.")
]
Regions = Annotated[
    list[str] | None,
    typer.Option(metavar="X Y R", help="A circle to measure, on the report's axes; repeatable."),
]
Method = Annotated[
    str, typer.Option(help="auto, mem, multiscale, pixon, wavelet, edge, wiener or fastmem.")
]
Detectors = Annotated[
    str | None, typer.Option(metavar="LIST", help="Those to use, such as 3-9 or 1,3-5.")
]

_ANGLE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.,-]*)\s*")


class WithRegions(Command):
    """Typer cannot repeat an option of several values, so the three are joined into one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = list(args)
        for index in reversed([i for i, word in enumerate(args) if word == "--region"]):
            words = args[index + 1 : index + 4]
            if len(words) == 3 and all(map(_ANGLE.fullmatch, words)):
                args[index : index + 4] = ["--region=" + " ".join(words)]
        return super().parse_args(ctx, args)


def grid_options(
    unit: str, pixel: str | None, centre: Sequence[str], width: str | None, alpha: str
) -> dict[str, Any]:
    """With every angle in `unit`."""
    return {
        "pixel": pixel and _angle(pixel, unit, "pixel"),
        "centre": tuple(_angle(text, unit, "centre") for text in centre),
        "width": width and _angle(width, unit, "width"),
        "alpha": number_or(alpha, str),
    }


def circles(regions: Sequence[str] | None, unit: str) -> list[Any]:
    found = []
    for text in regions or ():
        circle = tuple(_angle(word, unit, "region") for word in text.replace(",", " ").split())
        if len(circle) != 3 or circle[2] <= 0:
            raise ValueError(f"--region takes x, y and a positive radius, not {text!r}.")
        found.append(circle)
    return found


def measured(image: SourceImage, circles: Sequence[Any]) -> SourceImage:
    """A circle that misses the grid is only known after the work, and must not cost the image."""
    kept, notes = [], []
    for circle in circles:
        try:
            image.circle(*circle)
            kept.append(circle)
        except ValueError as error:
            notes.append(str(error))
    return replace(image.with_regions(*kept), notes=(*image.notes, *notes))


def _angle(text: str, unit: str, option: str) -> float:
    from ..io.angles import angle_in

    if not (match := _ANGLE.fullmatch(text)):
        raise ValueError(f"--{option} takes numbers, each with or without a unit, not {text!r}.")
    if match[2] in ("", unit):
        return float(match[1])
    if not unit:
        raise ValueError(f"--{option} is in {match[2]}, but u and v have no unit: give --unit.")
    return float(match[1]) * angle_in(match[2], unit)
