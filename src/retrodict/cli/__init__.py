"""The `retrodict` command. Heavy modules are imported inside the commands, to keep --help quick."""

import gc
import os
from typing import Annotated

import typer

from .counts import counts
from .decay import decay
from .deconvolve import deconvolve
from .demo import demo
from .help import Command
from .imaging import WithRegions
from .lensing import lensing
from .lines import lines
from .separate import separate
from .solve import solve
from .sources import sources
from .visibilities import visibilities

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=Command)(deconvolve)
app.command(cls=WithRegions)(visibilities)
app.command(cls=WithRegions)(counts)
app.command(cls=Command)(lensing)
app.command(cls=Command)(separate)
app.command(cls=Command)(decay)
app.command(cls=Command)(lines)
app.command(cls=Command)(sources)
app.command(cls=Command)(solve)
app.command(cls=Command)(demo)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"retrodict {version('retrodict')}")
        raise typer.Exit


@app.callback()
def _retrodict(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Bayesian inversion, with error bars and nothing to tune.

    Start with "retrodict demo". "retrodict COMMAND --help" gives examples and options.
    """


def main() -> None:
    # By default OpenBLAS's idle threads spin for 2^26 cycles, on cores that the transforms need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Searching the imported libraries for garbage, as they load and again at exit, finds none.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    try:
        app(prog_name="retrodict")
    finally:
        gc.freeze()
