"""The record of a deconvolution in tiles, as text."""

from collections.abc import Mapping
from typing import Any

from .summary import as_text, headline


def tiled_text(record: Mapping[str, Any]) -> str:
    shape, overlap = (" x ".join(map(str, record[name])) for name in ("tile_shape", "overlap"))
    rows = {"method": record["method"], "tiles": f"{record['tiles']} of {shape}"}
    if any(record["overlap"]):
        rows["tiles"] += f", overlapping by {overlap}"
    if record["tiles_not_converged"]:
        rows["not converged"] = record["tiles_not_converged"]
    first = "The tiles are yet to be fitted."
    if record["converged"] is not None:
        first = headline(record)
        rows["data"] = "{count} used, {missing} missing, {outliers} outliers".format(**record)
        rows["chi2"] = f"{record['chi2']:.1f} ({record['chi2'] / record['count']:.3f} a datum)"
    if record["alpha"] is not None:
        rows["alpha"] = f"{as_text(record['alpha'])} ({as_text(record['rule'])})"
    rows |= {"noise scale": record["noise_scale"], **record["choices"]}
    table = [f"  {name:<18} {as_text(value)}" for name, value in rows.items() if value is not None]
    return "\n".join([first, *table, *record["notes"]])
