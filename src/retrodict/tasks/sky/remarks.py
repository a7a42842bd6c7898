"""What a separation tells its user."""

from typing import Any

from ...arrays import Array
from .fit import GlobalFit
from .mixture import Mixture
from .records import Channels, Settings


def choices_made(mixture: Mixture, settings: Settings, is_unknown: Array) -> dict[str, Any]:
    indices = {
        f"{n} {index}": v
        for n, one in mixture.components.items()
        for index, v in one.indices.items()
    }
    derivatives = mixture.foregrounds[len(mixture.foregrounds) - len(mixture.derivatives) :]
    noise = "measured" if is_unknown.all() else "partly measured" if is_unknown.any() else "given"
    return {"method": settings.method, "noise": noise, **indices, "derivatives": tuple(derivatives)}


def notes_on(
    channels: Channels, mixture: Mixture, fits: list[GlobalFit], misfits: Array
) -> tuple[str, ...]:
    notes = []
    if misfits.any():
        listed = ", ".join(
            f"{band.centre:.4g} GHz ({misfit:.3g})"
            for band, misfit in zip(channels.bands, misfits, strict=True)
            if misfit
        )
        notes.append(
            f"The model does not fit. Residual power over the noise's: {listed}. A component may "
            "be missing, or a beam, a unit or a depth wrong; the errors do not allow for that."
        )
    if corrected := dict.fromkeys(name for fit in fits for name in fit.corrected):
        notes.append(
            f"The cleaned CMB still followed {', '.join(corrected)}, "
            "so the spectrum of each was corrected for that."
        )
    if not all(fit.has_levels for fit in fits):
        notes.append("The channels' zero levels or dipoles fit no component, and were left out.")
    if {"cmb", "kinetic_sz"} <= mixture.components.keys():
        notes.append(
            "The CMB and the kinetic SZ effect share a spectrum, so only their priors part them: "
            "both maps are the same data, filtered, and the CMB's power spectrum holds both."
        )
    return tuple(notes)
