"""What particular instruments' exports mean: where the data are, and what the header states."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

_NUMBER = r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?"
_ALV_FACTS = {
    "temperature": r"Temperature \[K\]",
    "viscosity": r"Viscosity \[cp\]",
    "index": "Refractive Index",
    "wavelength": r"Wavelength \[nm\]",
}

Facts = Mapping[str, bool | float | tuple[float, ...]]


@dataclass(frozen=True)
class Instrument:
    facts: Facts = field(default_factory=dict)
    #: What the x axis is, once calibrated.
    x_name: str = ""
    x_unit: str = ""
    #: x as a polynomial in the channel number, from the constant term up.
    calibration: tuple[float, ...] = ()
    #: The number of the first row's channel, where no column gives it.
    first_channel: int = 0


def data_lines(lines: Sequence[str]) -> range | None:
    """Which lines hold the data, in the formats that keep several sections of numbers."""
    bare = [line.strip() for line in lines]
    if bare[0].startswith("ALV-") and '"Correlation"' in bare:
        start, marks = bare.index('"Correlation"') + 1, '"'
    elif "$DATA:" in bare:
        start, marks = bare.index("$DATA:") + 2, "$"  # past the range of channels
    else:
        return None
    ends = (index for index in range(start, len(bare)) if bare[index].startswith(marks))
    return range(start, next(ends, len(bare)))


def instrument_of(header: str, columns: Sequence[int]) -> Instrument:
    """`columns` are those chosen for y, counted from 0."""
    # Numbers straight after the title would mean that another block is being read.
    if header.startswith("ALV-") and not re.search(rf'"Correlation"\s*{_NUMBER}', header):
        return _correlator(header, columns)
    if channels := _section(header, "DATA"):
        return _analyser(header, int(channels[0]))
    if match := re.search(rf"Time calibration:\s*({_NUMBER})\s*(\w+)/ch", header, re.I):
        return Instrument({"counts": True}, "time", match[2], (0.0, *_numbers(match[1])))
    return Instrument()


def _correlator(header: str, columns: Sequence[int]) -> Instrument:
    """ALV's light-scattering correlators."""
    facts: dict[str, bool | float | tuple[float, ...]] = {"correlation": True}
    for name, label in _ALV_FACTS.items():
        if values := _stated(header, label):
            facts[name] = values[0]
    # One goniometer arm serves every column; several detectors have a column each.
    angles = _stated(header, r"Angle.*")
    if len(angles) == 1 or (min(columns) > 0 and max(columns) <= len(angles)):
        facts["angle"] = tuple(angles[min(column, len(angles)) - 1] for column in columns)
    return Instrument(facts, "lag", "ms")


def _analyser(header: str, first_channel: int) -> Instrument:
    """The IAEA and ORTEC .Spe format of multichannel analysers."""
    facts: dict[str, bool | float] = {"counts": True}
    facts |= zip(("live_time", "real_time"), _section(header, "MEAS_TIM"), strict=False)
    # The first number of $MCA_CAL counts the rest. An analyser that is not calibrated writes zeros.
    for terms in (_section(header, "MCA_CAL")[1:], _section(header, "ENER_FIT")):
        if any(terms[1:]):
            return Instrument(facts, "energy", "keV", terms, first_channel)
    return Instrument(facts, first_channel=first_channel)


def _stated(header: str, label: str) -> tuple[float, ...]:
    return _numbers(" ".join(re.findall(rf"^{label}\s*:\s*({_NUMBER})", header, re.M | re.I)))


def _section(header: str, name: str) -> tuple[float, ...]:
    match = re.search(rf"^\${name}:([^$]*)", header, re.M)
    return _numbers(match[1]) if match else ()


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(float(number.replace(",", ".")) for number in re.findall(_NUMBER, text))
