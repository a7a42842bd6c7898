"""A mass map's record as text."""

from collections.abc import Mapping
from typing import Any

from .summary import as_text, detail_lines, headline, with_its_error


def mass_text(record: Mapping[str, Any]) -> str:
    unit, rows = record["unit"], {}
    peaks = [record["peak"], *(peak for peak in record["peaks"] if peak != record["peak"])]
    for number, peak in enumerate(filter(None, peaks), start=1):
        place = ", ".join(f"{name} {peak[name]:.7g}" for name in list(peak)[:2])
        height = f"convergence {peak['convergence']:.3g} ({peak['significance']:.1f} sigma)"
        rows[f"peak {number}"] = f"{height} at {place}"
    for number, aperture in enumerate(record["apertures"], start=1):
        _, _, radius, *annulus = aperture["circle"]
        mass = f"{with_its_error(aperture['mass'], aperture['error'])} {record['mass_unit']}"
        less = ", less the mean from {:g} to {:g}".format(*annulus) if annulus else ""
        rows[f"aperture {number}"] = f"{mass} within {radius:g} {unit}".rstrip() + less
    rows["grid"] = "{} x {} pixels of {:.4g} {}".format(*record["shape"], record["pixel"], unit)
    rows["sheet"] = f"{record['sheet']:g}, taken as the mean convergence on the rim"
    rows["uniform shear"] = "{:+.4f}, {:+.4f}".format(*record["uniform_shear"])
    if density := record["critical_density"]:
        rows["critical density"] = f"{density:.4g} solar masses a square {unit}"
    odds = ", ".join(f"{name} {value:+.1f}" for name, value in record["evidence"].items())
    rows["against no mass"] = f"{odds} nats"
    rows["B-mode"] = f"{record['b_mode_excess']:+.1f} sigma from noise"
    lines = [f"  {name:<18} {value}".rstrip() for name, value in rows.items()]
    lines += [f"  {'left out':<18} {count} {why}" for why, count in record["left_out"].items()]
    own = {
        "good measurements": f"{record['good']:.1f}",
        "scales": f"{as_text(record['scales'])} {unit}".rstrip(),
    }
    return "\n".join([headline(record), *lines, *detail_lines(record, own)])
