"""Optional packages."""

from importlib.util import find_spec

_MODULES = {"dask": ("dask", "distributed", "zarr"), "solar": ("sunpy",)}


def need_extra(extra: str, what: str) -> None:
    """`what` is the subject of a sentence."""
    if not all(map(find_spec, _MODULES.get(extra, (extra,)))):
        raise ValueError(
            f"{what} needs the {extra} extra: install it with pip install 'retrodict[{extra}]'."
        )


def need_dask(what: str) -> None:
    need_extra("dask", what)
