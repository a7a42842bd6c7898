"""The record of how a result was asked for."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays.labelled import bare
from ..arrays.units import unit_name, unit_of
from ..io.metadata import Image
from ..io.stored import Stored
from .result import amended

# Longer arrays are data, of which only the shape is noted.
_MOST_VALUES, _DEEPEST = 32, 5
_UNRECORDED = ("progress", "metadata")


def recorded[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Its result, or each in a list of them, gets the arguments as its `settings`."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        result: Any = function(*arguments, **options)
        given = dict(zip(inspect.signature(function).parameters, arguments, strict=False)) | options
        settings = {"function": function.__name__, **_described(given, _DEEPEST)}
        if isinstance(result, list):
            return [amended(one, settings=settings) for one in result]  # type: ignore[return-value]
        return amended(result, settings=settings)

    return call


def _described(value: Any, depth: int) -> Any:
    """As values that JSON gives back unchanged, but for tuples."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | complex):
        return value if isinstance(value, float) and isfinite(value) else str(value)
    if isinstance(value, PathLike):
        return Path(value).name
    if isinstance(value, Image):
        return _described(value.values, depth)
    if not depth:
        return type(value).__name__
    if isinstance(value, Mapping):
        kept = (item for item in value.items() if item[0] not in _UNRECORDED)
        return {str(name): _described(one, depth - 1) for name, one in kept}
    if isinstance(value, list | tuple):
        is_short = len(value) <= _MOST_VALUES
        return (
            tuple(_described(v, depth - 1) for v in value) if is_short else f"{len(value)} values"
        )
    if hasattr(value, "is_equivalent"):
        return str(value)
    if hasattr(value, "__array__") or bare(value) is not value:
        return _array(value)
    return _instance(value, depth)


def _array(given: Any) -> Any:
    values, unit = bare(given), unit_name(unit_of(given))
    if isinstance(values, np.ndarray | np.generic) and values.size <= _MOST_VALUES:
        listed = _described(values.tolist(), _DEEPEST)
        return f"{values.tolist()} {unit}" if unit else listed
    name = given.path.name if isinstance(given, Stored) else "array"
    return f"{name} of shape {np.shape(values)}" + f" in {unit}" * bool(unit)


def _instance(value: Any, depth: int) -> Any:
    """A function by its name; anything else by what it has kept of its constructor's arguments."""
    if hasattr(value, "__name__"):
        return f"function {value.__name__}"
    try:
        names = inspect.signature(type(value)).parameters
    except ValueError:  # it is written in C
        return str(value)
    held = {name: getattr(value, name) for name in names if hasattr(value, name)}
    return {"class": type(value).__name__, **_described(held, depth)}
