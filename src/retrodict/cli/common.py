"""What every command shares: its output options, progress, errors and exit status."""

import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from ..api import Atoms, Posterior

type Result = "Atoms | Posterior"

NOT_CONVERGED, BAD_INPUT = 1, 2
_REPORT_SUFFIXES = (".png", ".pdf", ".svg")
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def text_option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def map_option(text: str) -> Any:
    return text_option("NUMBER|FILE", text)


Output = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="The result: .fits holds all; or .tif, .npy or .zarr."),
]
TableOutput = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="The result: .fits holds all; .csv, the components."),
]
Report = Annotated[Path | None, typer.Option(help="A one-page report: .png, .pdf or .svg.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Device = Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")]
Seed = Annotated[int, typer.Option(min=0, help="For everything random.")]
Outliers = Annotated[bool, typer.Option(help="Leave out gross outliers.")]
FitScale = Annotated[bool, typer.Option(help="Rescale errors that the data refute.")]
Signed = Annotated[
    bool | None,
    typer.Option("--signed/--positive", help="Allow negative amplitudes; by default the data say."),
]
Alpha = Annotated[
    str,
    typer.Option(
        metavar="RULE|NUMBER", help="The prior's weight: auto, classic, historic, risk or a number."
    ),
]
Samples = Annotated[
    int | None, typer.Option(min=0, help="How many posterior samples a FITS result holds.")
]
MeanAtoms = Annotated[
    float | None, typer.Option(help="The number of atoms to expect; by default inferred.")
]
MeanAmplitude = Annotated[
    float | None, typer.Option(help="The amplitude to expect of an atom; by default inferred.")
]
Chains = Annotated[int | None, typer.Option(help="How many Markov chains; by default 4.")]
Draws = Annotated[
    int | None, typer.Option(help="Samples in each chain; by default until the chains agree.")
]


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


class Entry(NamedTuple):
    """What is said of one result."""

    record: dict[str, Any]
    summary: str

    @classmethod
    def failed(cls, error: Any) -> Entry:
        return cls({"converged": False, "error": str(error)}, f"No result. {error}")


@dataclass(frozen=True)
class Target:
    """Where one result goes."""

    title: str
    output: Path | None
    report: Path | None
    #: All that is written.
    files: Sequence[Path]
    overwrite: bool
    samples: int | None

    def absolute(self) -> Target:
        output, report = (path and path.absolute() for path in (self.output, self.report))
        return replace(self, output=output, report=report, files=[*map(Path.absolute, self.files)])

    def write(self, post: Any, progress: Callable[[str], None]) -> Entry:
        if self.output:  # first, since tiles are fitted as they are saved
            progress("Finding the errors")
            post.save(self.output, overwrite=self.overwrite, samples=self.samples)
        progress("Weighing the evidence")
        entry = Entry(post.to_dict(), post.summary())
        if self.report:
            progress("Drawing the report")
            _write_report(post, self.report, self.title)
        return entry


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn bad input into one sentence and exit status 2."""
    try:
        yield
    except (ValueError, OSError, MemoryError) as error:
        say(f"Error: {_sentence(error)}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def _sentence(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for these data."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' * bool(error.filename)}."
    return str(error)


def say(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def printable(text: str) -> str:
    """A file's name or header may hold a terminal's commands, or bytes that are no letters."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def file_reader(read: Callable[[str], Any], option: str, others: str) -> Callable[[str], Any]:
    """For an option that takes `others` too, so that a slip in those is not taken for a file."""

    def checked(text: str) -> Any:
        if not (re.search(r"\.[^\W\d]", text) or Path(text).exists()):
            raise ValueError(
                f"--{option.replace('_', '-')} takes {others} or a file, not {text!r}."
            )
        return read(text)

    return checked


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
    with plain_errors():
        targets, entries = targets_of(to, titles), []
        check_targets(targets, inputs, to)
        with working(to) as progress:
            progress("Reading")
            for post, target in zip(work(progress), targets, strict=True):
                is_error = isinstance(post, ValueError)
                entries.append(Entry.failed(post) if is_error else target.write(post, progress))
    conclude(entries, targets, to)


def targets_of(to: Destination, titles: Sequence[str], names: Sequence[str] = ()) -> list[Target]:
    """Each of `names` replaces {name} in the paths. Without that, several paths are numbered."""
    from ..api.storage import files_for

    if to.report and to.report.suffix.lower() not in _REPORT_SUFFIXES:
        raise ValueError(f"Cannot write {to.report}: a report is .png, .pdf or .svg.")
    outputs, reports = (_paths(path, len(titles), names) for path in (to.output, to.report))
    targets = []
    for title, output, report in zip(titles, outputs, reports, strict=True):
        files = files_for(output, has_table=to.has_table) if output else []
        files += [report] if report else []
        targets.append(Target(title, output, report, files, to.overwrite, to.samples))
    return targets


def check_targets(targets: Sequence[Target], inputs: Sequence[Path], to: Destination) -> None:
    from ..io.output import check_outputs

    check_outputs([file for one in targets for file in one.files], inputs, overwrite=to.overwrite)


def conclude(entries: Sequence[Entry], targets: Sequence[Target], to: Destination) -> None:
    """Summarise and exit."""
    records, summaries = [entry.record for entry in entries], [entry.summary for entry in entries]
    with plain_errors():
        if all("error" in record for record in records):
            raise ValueError(records[0]["error"])
    if is_many := len(entries) > 1:
        titles = [target.title for target in targets]
        records = [{to.title_key: title} | one for title, one in zip(titles, records, strict=True)]
        summaries = [f"{title}: {text}" for title, text in zip(titles, summaries, strict=True)]
    shown = json.dumps(records if is_many else records[0], indent=2)
    say(shown if to.as_json else "\n\n".join(summaries))
    written = (one for one, record in zip(targets, records, strict=True) if "error" not in record)
    files = ", ".join(str(file) for target in written for file in target.files)
    say(f"Wrote {files}." if files else "Nothing was saved: use -o for that.", err=True)
    failed = [text for text, one in zip(summaries, records, strict=True) if not one["converged"]]
    for text in failed:
        say(text.splitlines()[0], err=True)
    if failed:
        raise typer.Exit(NOT_CONVERGED)


def _paths(path: Path | None, count: int, names: Sequence[str]) -> list[Path | None]:
    if path and names and "{name}" in str(path):
        return [Path(str(path).replace("{name}", name)) for name in names]
    if path is None or count == 1:
        return [path] * count
    stem, dot, ending = path.name.partition(".")
    width = len(str(count))
    return [path.with_name(f"{stem}-{n:0{width}}{dot}{ending}") for n in range(1, count + 1)]


@contextmanager
def working(to: Destination) -> Iterator[Callable[[str], None]]:
    """Behind a progress bar. A stage that says "3 of 8" sets it from then on."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from ..api import ConvergenceWarning

    console, seen, counts = Console(stderr=True), set[str](), list[int]()
    stage = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), stage, BarColumn(), TimeElapsedColumn()
    with (
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        stages = 5 + bool(to.output) + bool(to.report)
        task = bar.add_task("", total=stages)

        def advance(stage: str) -> None:
            seen.add(stage)
            if counted := re.search(r"(\d+) of (\d+)", stage):
                counts[:] = map(int, counted.groups())
            done, total = counts or (len(seen) - 1, stages)
            bar.update(task, description=stage, completed=done, total=total)

        yield advance


def _write_report(post: Result, path: Path, title: str) -> None:
    from matplotlib.figure import Figure

    from ..io.output import atomically

    with atomically(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a file name in a script that the font lacks
        post.plot(printable(title), Figure()).savefig(draft, dpi=100)
