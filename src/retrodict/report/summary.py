"""A result's record as text."""

from collections.abc import Iterable, Mapping, Sequence
from math import floor, isfinite, log10
from typing import Any

_MOST = 25
# In nats.
_DECISIVE = 2.0


def headline(record: Mapping[str, Any]) -> str:
    if not record["converged"]:
        return (
            f"The fit did not converge: it may be {record['gap']:.3g} nats from the optimum, "
            "so do not trust the estimate."
        )
    if not record["detected"]:
        return "Nothing detected: the data are consistent with the model alone."
    return "The fit converged."


def disagreement(rhat: float, effective: float) -> str:
    return (
        f"The chains did not converge (R-hat {rhat:.3g}, {effective:.0f} effective samples), "
        "so do not trust the probabilities."
    )


def summary_text(record: Mapping[str, Any]) -> str:
    table = _components(record.get("components", []), _MOST)
    return "\n".join([headline(record), *table, *detail_lines(record, _strength(record))])


def image_text(record: Mapping[str, Any], most: int = 12) -> str:
    """`most` is the number of groups to list."""
    unit, peak = record["unit"], record["peak"]
    flux = with_its_error(record["flux"], record["flux_error"])
    rows = {
        "total flux": f"{flux} {record['flux_unit']}",
        "grid": "{} x {} pixels of {:.4g} {}".format(*record["shape"], record["pixel"], unit),
    }
    if peak:
        where = " west and north of the phase centre" * ("ra" in peak)
        rows["peak"] = f"({peak['x']:.5g}, {peak['y']:.5g}) {unit}{where}"
    for number, region in enumerate(record["regions"], start=1):
        rows[f"region {number}"] = f"flux {with_its_error(region['flux'], region['flux_error'])}"
        if region["x"] is not None:
            x, y = (with_its_error(region[name], region[f"{name}_error"]) for name in "xy")
            rows[f"region {number}"] += f" at ({x}, {y})"
    lines = [f"  {name:<18} {value}".rstrip() for name, value in rows.items()]
    lines += [*_groups(record["groups"], most), *_left_out(record)]
    return "\n".join([headline(record), *lines, *detail_lines(record, _strength(record))])


def atoms_text(record: Mapping[str, Any], most: int = _MOST) -> str:
    """`most` is the number of components to list."""
    first, rows, verdict = atoms_headline(record), atoms_rows(record), []
    if (odds := record["log_odds_of_lines"]) is not None and record["detected"]:
        better = "separate lines to a continuum" if odds > 0 else "a continuum to separate lines"
        verdict = [f"The evidence prefers {better} by {abs(odds):.1f} nats."]
        if abs(odds) < _DECISIVE + 2 * record["log_evidence_error"]:
            verdict = [f"The evidence cannot tell lines from a continuum ({odds:+.1f} nats)."]
    return "\n".join(
        [first, *_components(record["components"], most), *verdict, *detail_lines(record, rows)]
    )


def atoms_headline(record: Mapping[str, Any]) -> str:
    chance, number = max((p, n) for n, p in enumerate(record["p_components"]))
    if not record["converged"]:
        return disagreement(record["rhat"], record["effective_samples"])
    if not number:
        return f"Nothing detected: there are no components, with probability {chance:.2f}."
    return f"{number} component{'s' * (number != 1)}, with probability {chance:.2f}."


def atoms_rows(record: Mapping[str, Any]) -> dict[str, str]:
    return {
        "components": _likeliest(record["p_components"]),
        "atoms": _likeliest(record["p_atoms"]),
        **{name: with_its_error(*value) for name, value in record["parameters"].items()},
        "sampling": f"{record['effective_samples']:.0f} effective, R-hat {record['rhat']:.3f}",
    }


def _strength(record: Mapping[str, Any]) -> dict[str, str]:
    return {
        "alpha": f"{as_text(record['alpha'])} ({record['rule']})",
        "good measurements": _with_error(record["good"], record["good_error"]),
    }


def _groups(groups: list[dict[str, Any]], most: int) -> list[str]:
    """Of many, those that fit their quoted errors worst."""
    used = [group for group in groups if group["used"]]
    if len(groups) < 2 or not most:
        return []
    worst = sorted(used, key=lambda g: -g["chi2_per_datum"] * g["scale"] ** 2)[:most]
    cells = [("group", "rows used", "chi2 a datum", "noise scale")] + [
        (
            g["name"],
            f"{g['used']} of {g['rows']}",
            f"{g['chi2_per_datum']:.2f}",
            f"{g['scale']:.3g}",
        )
        for g in (used if len(used) <= most else worst)
    ]
    others = [f"  and {len(used) - most} that fit better"] * (len(used) > most)
    return aligned(zip(*cells, strict=True)) + others


def _left_out(record: Mapping[str, Any]) -> list[str]:
    lines = []
    for reason, count in record["left_out"].items():
        shares = {g["name"]: n for g in record["groups"] if (n := g["left_out"].get(reason))}
        named = [f"{shares[name]} of {name}" for name in sorted(shares, key=lambda n: -shares[n])]
        where = f" ({as_text(named)})" if len(record["groups"]) > 1 else ""
        lines.append(f"  {'left out':<18} {count} {reason}{where}")
    return lines


def detail_lines(record: Mapping[str, Any], own: Mapping[str, str]) -> list[str]:
    used = f"{record['count']} used, {record['missing']} missing, {record['outliers']} outliers"
    rows = {
        "method": record["method"],
        "data": used,
        **own,
        "chi2": f"{record['chi2']:.1f} ({record['chi2'] / record['count']:.3f} a datum)",
        "log evidence": _with_error(record["log_evidence"], record["log_evidence_error"]),
        "noise scale": as_text(record["noise_scale"]),
        **{name: as_text(value) for name, value in record["choices"].items()},
    }
    table = [f"  {name:<18} {value}" for name, value in rows.items()]
    return [*table, record["residuals"], *record["notes"]]


def _components(rows: list[dict[str, float]], most: int) -> list[str]:
    rest = [f"  and {len(rows) - most} weaker"] * (len(rows) > most)
    return aligned(component_columns(rows, most)) + rest


def component_columns(rows: list[dict[str, float]], most: int = _MOST) -> list[list[str]]:
    """The strongest, with the columns that have errors."""
    if not rows:
        return []
    names = [name for name in rows[0] if f"{name}_error" in rows[0] and name != "height"]
    names = [name for name in names if name != "lifetime" or "radius" not in names]
    strength = "flux" if "flux" in names else "amplitude"
    listed = sorted(sorted(range(len(rows)), key=lambda i: -abs(rows[i][strength]))[:most])
    columns = [
        [n, *(with_its_error(rows[i][n], rows[i][f"{n}_error"]) for i in listed)] for n in names
    ]
    if "probability" in rows[0]:
        columns.append(["P", *(f"{rows[i]['probability']:.2f}" for i in listed)])
    return columns


def aligned(columns: Iterable[Sequence[str]]) -> list[str]:
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["  " + "  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _likeliest(chances: list[float]) -> str:
    numbers = sorted(sorted(range(len(chances)), key=lambda n: -chances[n])[:3])
    return ", ".join(f"P({n}) = {chances[n]:.2f}" for n in numbers if chances[n] >= 0.005)


def with_its_error(value: float, error: float) -> str:
    """To the second figure of the error."""
    if not (error > 0 and isfinite(value + error)):
        return f"{value:.5g}"
    last, size = floor(log10(error)) - 1, floor(log10(max(abs(value), error)))
    if -4 < size < 7:
        return f"{value:.{max(-last, 0)}f} +/- {error:.{max(-last, 0)}f}"
    return f"{value:.{size - last}e} +/- {error:.1e}"


def as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {as_text(one)}" for name, one in value.items())
    if isinstance(value, list | tuple):
        return ", ".join([*map(as_text, value[:6]), *["..."] * (len(value) > 6)])
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _with_error(value: float, error: float) -> str:
    return f"{value:.1f} +/- {error:.1f}" if error else f"{value:.2f}"
