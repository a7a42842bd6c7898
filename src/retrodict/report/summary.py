"""A result's record as text."""

from collections.abc import Mapping
from typing import Any


def headline(record: Mapping[str, Any]) -> str:
    if not record["converged"]:
        return (
            f"The fit did not converge: it may be {record['gap']:.3g} nats from the optimum, "
            "so do not trust the estimate."
        )
    if not record["detected"]:
        return "Nothing detected: the data are consistent with the model alone."
    return "The fit converged."


def summary_text(record: Mapping[str, Any]) -> str:
    used = f"{record['count']} used, {record['missing']} missing, {record['outliers']} outliers"
    rows = {
        "method": record["method"],
        "data": used,
        "alpha": f"{_shown(record['alpha'])} ({record['rule']})",
        "chi2": f"{record['chi2']:.1f} ({record['chi2'] / record['count']:.3f} a datum)",
        "good measurements": _with_error(record["good"], record["good_error"]),
        "log evidence": _with_error(record["log_evidence"], record["log_evidence_error"]),
        "noise scale": _shown(record["noise_scale"]),
        **{name: _shown(value) for name, value in record["choices"].items()},
    }
    table = [f"  {name:<18} {value}" for name, value in rows.items()]
    return "\n".join([headline(record), *table, record["residuals"], *record["notes"]])


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join([*map(_shown, value[:6]), *["..."] * (len(value) > 6)])
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _with_error(value: float, error: float) -> str:
    return f"{value:.1f} +/- {error:.1f}" if error else f"{value:.2f}"
