"""A separation's record as text."""

from collections.abc import Mapping
from typing import Any

from .summary import aligned, as_text


def sky_text(record: Mapping[str, Any]) -> str:
    pixels, choices, sources = record["pixels"], dict(record["choices"]), record["sources"]
    if "nside" in pixels:
        layout = f"HEALPix, nside {pixels['nside']}, {'NESTED' if pixels['nest'] else 'RING'}"
    else:
        layout = "{} x {} pixels of {:.4g} arcmin".format(*pixels["shape"], pixels["pixel"])
    window = "in the input and the results" if choices.pop("pixel_window") else "none"
    treatment, radio = choices.pop("point_sources"), sum(one["is_radio"] for one in sources)
    points = f"{radio} radio and {len(sources) - radio} sub-millimetre, {treatment}ed"
    rows = {
        "method": record["method"],
        "maps": layout,
        "pixels used": f"{record['sky_fraction']:.1%}, with {record['missing']} masked or missing",
        "resolution": f"FWHM {record['fwhm_out']:.4g} arcmin, to l = {record['lmax']}",
        "pixel window": window,
        "point sources": points if sources else "none found" if treatment else "not sought",
        **{name: as_text(value) or "none" for name, value in choices.items()},
    }
    components = [("component", "unit", "maps")] + [
        (one["name"], one["unit"], "I, Q, U" if one["polarised"] else "I")
        for one in record["components"]
    ]
    return "\n".join(
        [
            sky_headline(record),
            *aligned(zip(*components, strict=True)),
            *aligned(channel_columns(record)),
            *(f"  {name:<18} {value}" for name, value in rows.items()),
            *record["notes"],
        ]
    )


def sky_headline(record: Mapping[str, Any]) -> str:
    state = "converged." if record["converged"] else "did not converge, so do not trust the maps."
    return f"The separation {state}"


def channel_columns(record: Mapping[str, Any]) -> list[list[str]]:
    headings = {
        "frequency": "GHz",
        "depth": "noise, uK arcmin",
        "misfit": "misfit",
        "polarised_misfit": "in Q and U",
    }
    return [
        [heading, *("-" if one[name] is None else f"{one[name]:.4g}" for one in record["channels"])]
        for name, heading in headings.items()
        if any(one[name] is not None for one in record["channels"])
    ]
