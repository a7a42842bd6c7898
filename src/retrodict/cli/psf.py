"""The --psf option: a file, a width, or the name of a model with options of its own."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from .common import file_reader


def parse_psfs(
    texts: Sequence[str], options: dict[str, Any], read: Callable[[str], Any]
) -> list[Any]:
    """`options` are those of all the models, each None if not given."""
    from .. import api

    models: dict[str, Any] = {
        "gaussian": api.GaussianPSF,
        "moffat": api.MoffatPSF,
        "widefield": api.WidefieldPSF,
        "confocal": api.ConfocalPSF,
    }
    given = {name: value for name, value in options.items() if value is not None}
    psfs: list[Any] = []
    unused = set(given)
    checked = file_reader(read, "psf", f"a FWHM, {', '.join(models)}, stars")
    for text in texts:
        if text in models:
            names = {field.name for field in fields(models[text])}
            if "fwhm" in names - given.keys():
                raise ValueError(f"--psf {text} needs --fwhm.")
            psfs.append(models[text](**{name: given[name] for name in names & given.keys()}))
            unused -= names
        elif text.strip("0123456789.,+-e"):
            psfs.append(text if text == "stars" else checked(text))
        else:
            psfs.append(api.GaussianPSF(numbers(text, "psf")))
    if unused:
        raise ValueError(f"--psf {texts[0]} has no use for --{min(unused).replace('_', '-')}.")
    return psfs


def numbers(text: str, name: str) -> float | list[float]:
    """One number, or several with commas between them."""
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        option = name.replace("_", "-")
        raise ValueError(f"--{option} takes numbers with commas between, not {text!r}.") from None
    return values if len(values) > 1 else values[0]
