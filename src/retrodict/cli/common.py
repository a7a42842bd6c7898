"""What every command shares: its output options, progress, errors and exit status."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..api import Posterior

NOT_CONVERGED, BAD_INPUT = 1, 2
_REPORT_SUFFIXES = (".png", ".pdf", ".svg")

Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="The result: .fits holds all; .tif and .npy, two files."),
]
Report = Annotated[Path | None, typer.Option(help="A one-page report: .png, .pdf or .svg.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Seed = Annotated[int, typer.Option(min=0, help="For everything random.")]


@dataclass(frozen=True)
class Destination:
    output: Path | None
    report: Path | None
    as_json: bool
    overwrite: bool
    samples: int | None = None


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input into one sentence and exit status 2."""
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'There is not enough memory for these data.'}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def run(
    work: Callable[[Callable[[str], None]], Posterior],
    inputs: Sequence[Path],
    to: Destination,
    title: str,
) -> None:
    """Check the outputs, do the work behind a progress bar, write, summarise and exit."""
    from ..api import ConvergenceWarning
    from ..api.storage import files_for
    from ..io.output import check_outputs
    from ..report.summary import headline

    with plain_errors():
        if to.report and to.report.suffix.lower() not in _REPORT_SUFFIXES:
            raise ValueError(f"Cannot write {to.report}: a report is .png, .pdf or .svg.")
        files = [*(files_for(to.output) if to.output else []), *filter(None, [to.report])]
        check_outputs(files, inputs, overwrite=to.overwrite)
        with (
            _progress_bar(stages=5 + bool(to.output) + bool(to.report)) as progress,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            progress("Reading")
            post = work(progress)
            progress("Weighing the evidence")
            record = post.to_dict()
            if to.output:
                progress("Finding the errors")
                post.save(to.output, overwrite=to.overwrite, samples=to.samples)
            if to.report:
                progress("Drawing the report")
                _write_report(post, to.report, title)

    typer.echo(json.dumps(record, indent=2) if to.as_json else post.summary())
    wrote = (
        f"Wrote {', '.join(map(str, files))}." if files else "Nothing was saved: use -o for that."
    )
    typer.echo(wrote, err=True)
    if not post.converged:
        typer.echo(headline(record), err=True)
        raise typer.Exit(NOT_CONVERGED)


@contextmanager
def _progress_bar(stages: int) -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    console, seen = Console(stderr=True), set[str]()
    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=stages)

        def advance(stage: str) -> None:
            seen.add(stage)
            bar.update(task, description=stage, completed=len(seen) - 1)

        yield advance


def _write_report(post: Posterior, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    from ..io.output import atomically

    with atomically(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        post.plot(title, Figure()).savefig(draft, dpi=100)
