"""Optional packages."""

from importlib.util import find_spec


def need_dask(what: str) -> None:
    """`what` is the subject of a sentence."""
    if not all(map(find_spec, ("dask", "distributed", "zarr"))):
        raise ValueError(
            f"{what} needs the dask extra: install it with pip install 'retrodict[dask]'."
        )
