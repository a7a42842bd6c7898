"""What OME-XML says about a stack's voxels and its microscope."""

from typing import Any
from xml.etree import ElementTree

from .metadata import MICROMETRES, Metadata

_IMMERSIONS = {"Oil": 1.515, "Glycerol": 1.47, "Water": 1.333, "WaterDipping": 1.333, "Air": 1.0}
_SECONDS = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6}
_MICRONS = {"\\u00B5m", "micron", "microns"}


def plain_unit(unit: str) -> str:
    return "um" if unit in _MICRONS else unit.replace("\u00b5", "u").replace("\u03bc", "u")


def read_ome(xml: str, axes: str, number: int = 0) -> Metadata:
    """Of the image with that number from 0, whose array has these axes."""
    root = ElementTree.fromstring(xml)
    image = next(iter(root.findall("{*}Image")[number:]), None)
    pixels = None if image is None else image.find("{*}Pixels")
    if image is None or pixels is None:
        return Metadata(axes=axes)
    unit = plain_unit(pixels.get("PhysicalSizeXUnit", "um"))
    # Each axis may have a unit of its own.
    lengths = (
        {name: size / MICROMETRES[unit] for name, size in MICROMETRES.items()}
        if unit in MICROMETRES
        else {unit: 1.0}
    )
    sizes = {axis: _quantity(pixels, f"PhysicalSize{axis}", "um", lengths) for axis in "ZYX"}

    settings = image.find("{*}ObjectiveSettings")
    used = {} if settings is None else settings.attrib
    objectives = [each.attrib for each in root.iterfind("{*}Instrument/{*}Objective")]
    objectives = [each for each in objectives if used.get("ID") in (None, each.get("ID"))]
    objective = objectives[0] if len(objectives) == 1 else {}

    def wavelengths(name: str) -> tuple[float | None, ...]:
        nanometres = {unit: 1000 * size for unit, size in MICROMETRES.items()}
        found = [_quantity(each, name, "nm", nanometres) for each in pixels.iterfind("{*}Channel")]
        return tuple(found) if any(found) else ()

    return Metadata(
        axes=axes,
        spacing=tuple(map(sizes.get, axes)) if any(sizes.values()) else (),
        spacing_unit=unit,
        interval=_quantity(pixels, "TimeIncrement", "s", _SECONDS),
        na=_positive(objective.get("LensNA")),
        index=_positive(used.get("RefractiveIndex"))
        or _IMMERSIONS.get(objective.get("Immersion", "")),
        emission=wavelengths("EmissionWavelength"),
        excitation=wavelengths("ExcitationWavelength"),
    )


def _quantity(element: Any, name: str, default_unit: str, units: dict[str, float]) -> float | None:
    value = _positive(element.get(name))
    factor = units.get(plain_unit(element.get(f"{name}Unit", default_unit)))
    return value * factor if value and factor else None


def _positive(text: str | None) -> float | None:
    """Programs write zero, or less, for what they do not know."""
    return float(text) if text and float(text) > 0 else None
