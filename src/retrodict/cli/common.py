"""What every command shares: its output options, progress, errors and exit status."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from ..api import Atoms, Posterior

Result: TypeAlias = "Atoms | Posterior"

NOT_CONVERGED, BAD_INPUT = 1, 2
_REPORT_SUFFIXES = (".png", ".pdf", ".svg")

Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="The result: .fits holds all; .tif and .npy, two files."),
]
TableOutput = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="The result: .fits holds all; .csv, the components."),
]
Report = Annotated[Path | None, typer.Option(help="A one-page report: .png, .pdf or .svg.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Seed = Annotated[int, typer.Option(min=0, help="For everything random.")]
Outliers = Annotated[bool, typer.Option(help="Leave out gross outliers.")]
FitScale = Annotated[bool, typer.Option(help="Rescale errors that the data refute.")]
Signed = Annotated[
    bool | None, typer.Option("--signed/--positive", help="The amplitudes; the data choose.")
]
MeanAtoms = Annotated[float | None, typer.Option(help="The prior's; by default inferred.")]
MeanAmplitude = MeanAtoms
Chains = Annotated[int | None, typer.Option(help="By default one a core, and at least four.")]
Draws = Annotated[int | None, typer.Option(help="In each chain; by default until they agree.")]


@dataclass(frozen=True)
class Destination:
    output: Path | None
    report: Path | None
    as_json: bool
    overwrite: bool
    samples: int | None = None
    has_table: bool = False
    #: What the JSON calls the title of each of several results.
    title_key: str = "curve"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input into one sentence and exit status 2."""
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        typer.echo(f"Error: {str(error) or 'There is not enough memory for these data.'}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def number_or(text: str, otherwise: Callable[[str], Any]) -> Any:
    try:
        return float(text)
    except ValueError:
        return otherwise(text)


def run(
    work: Callable[[Callable[[str], None]], Result],
    inputs: Sequence[Path],
    to: Destination,
    title: str,
) -> None:
    """Check the outputs, do the work behind a progress bar, write, summarise and exit."""
    run_each(lambda progress: [work(progress)], inputs, to, [title])


def run_each(
    work: Callable[[Callable[[str], None]], Iterable[Result | ValueError]],
    inputs: Sequence[Path],
    to: Destination,
    titles: Sequence[str],
) -> None:
    """For a result a title. Several go to numbered files, and their JSON is a list.

    An error in place of a result is reported in its turn, so that the others are not lost.
    """
    from ..api import ConvergenceWarning
    from ..api.storage import files_for
    from ..io.output import check_outputs

    is_many, records, summaries, errors = len(titles) > 1, [], [], []
    with plain_errors():
        if to.report and to.report.suffix.lower() not in _REPORT_SUFFIXES:
            raise ValueError(f"Cannot write {to.report}: a report is .png, .pdf or .svg.")
        outputs, reports = (_numbered(path, len(titles)) for path in (to.output, to.report))
        planned = [
            [
                *(files_for(output, has_table=to.has_table) if output else ()),
                *filter(None, [report]),
            ]
            for output, report in zip(outputs, reports, strict=True)
        ]
        check_outputs([file for own in planned for file in own], inputs, overwrite=to.overwrite)
        files = []
        with (
            _progress_bar(stages=5 + bool(to.output) + bool(to.report)) as progress,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            progress("Reading")
            for post, title, output, report, own in zip(
                work(progress), titles, outputs, reports, planned, strict=True
            ):
                named: dict[str, Any] = {to.title_key: title} if is_many else {}
                if isinstance(post, ValueError):
                    errors.append(post)
                    records.append(named | {"converged": False, "error": str(post)})
                    summaries.append(f"No result. {post}")
                    continue
                progress("Weighing the evidence")
                records.append(named | post.to_dict())
                summaries.append(post.summary())
                if output:
                    progress("Finding the errors")
                    post.save(output, overwrite=to.overwrite, samples=to.samples)
                if report:
                    progress("Drawing the report")
                    _write_report(post, report, title)
                files += own
        if len(errors) == len(titles):
            raise errors[0]

    if is_many:
        summaries = [f"{title}: {text}" for title, text in zip(titles, summaries, strict=True)]
    shown = json.dumps(records if is_many else records[0], indent=2)
    typer.echo(shown if to.as_json else "\n\n".join(summaries))
    wrote = (
        f"Wrote {', '.join(map(str, files))}." if files else "Nothing was saved: use -o for that."
    )
    typer.echo(wrote, err=True)
    failed = [text for text, one in zip(summaries, records, strict=True) if not one["converged"]]
    for text in failed:
        typer.echo(text.splitlines()[0], err=True)
    if failed:
        raise typer.Exit(NOT_CONVERGED)


def _numbered(path: Path | None, count: int) -> list[Path | None]:
    if path is None or count == 1:
        return [path] * count
    stem, dot, ending = path.name.partition(".")
    width = len(str(count))
    return [path.with_name(f"{stem}-{n:0{width}}{dot}{ending}") for n in range(1, count + 1)]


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


def _write_report(post: Result, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    from ..io.output import atomically

    with atomically(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        post.plot(title, Figure()).savefig(draft, dpi=100)
