"""Coordinates for a finer grid over the same field."""

import re
from collections.abc import Sequence
from dataclasses import replace

from .metadata import Metadata


def on_finer_grid(metadata: Metadata, factors: Sequence[int]) -> Metadata:
    """With each pixel cut into `factors` parts, along each of the array's axes."""
    if set(factors) == {1}:
        return metadata
    spacing = tuple(size and size / f for size, f in zip(metadata.spacing, factors, strict=False))
    header = metadata.header and _finer_header(metadata.header, dict(enumerate(factors[::-1], 1)))
    origin = tuple(
        centre - (f - 1) * size / 2 if size and centre is not None else None
        for centre, size, f in zip(metadata.origin, spacing, factors, strict=False)
    )
    return replace(metadata, header=header, spacing=spacing, origin=origin)


def _finer_header(text: str, factors: dict[int, int]) -> str:
    """`factors` is by FITS axis. Alternative systems, with a letter on each keyword, change too."""
    from astropy.io import fits

    header = fits.Header.fromstring(text)
    found = (re.fullmatch(r"(?:CTYPE|CRPIX|CRVAL|CDELT)\d([A-Z]?)", key) for key in header)
    for system in {match[1] for match in found if match}:
        matrices = (re.fullmatch(rf"(CD|PC)\d_\d{system}", key) for key in header)
        kinds = {match[1] for match in matrices if match}
        for axis, f in factors.items():
            if f == 1:
                continue
            # The first pixel's outer edge, at 0.5, stays where it is.
            header[f"CRPIX{axis}{system}"] = (header.get(f"CRPIX{axis}{system}", 0) - 0.5) * f + 0.5
            # A matrix's columns go with the pixel axes, but then CDELT goes with the world's.
            if "PC" in kinds:
                header.setdefault(f"PC{axis}_{axis}{system}", 1.0)
            elif not kinds:
                header.setdefault(f"CDELT{axis}{system}", 1.0)
            stems = r"(CD|PC)\d_" if "PC" in kinds else r"(CD\d_|CDELT)"
            for key in header:
                if re.fullmatch(f"{stems}{axis}{system}", key):
                    header[key] /= f
    across, down = factors[1], factors.get(2, 1)
    for key in header:
        if sip := re.fullmatch(r"([AB])P?_(\d+)_(\d+)", key):  # distortions, in pixels
            own = across if sip[1] == "A" else down
            header[key] *= own / (across ** int(sip[2]) * down ** int(sip[3]))
    return header.tostring(endcard=False, padding=False)
