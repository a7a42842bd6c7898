"""The layout of --help: a command's own options first, and those that many share in sections."""

import re
from typing import Any

from typer.core import TyperCommand

# By the options' names in Python. Those not listed describe the task.
_SECTIONS = {
    "Output": "output report as_json overwrite samples",
    "Reading tables": "x y columns where decimal block",
    "Noise and missing data": (
        "sigma sigma_column covariance noise mask keep gain offset read_noise saturation "
        "outliers fit_scale correlated"
    ),
    "Running": "each_alone memory tile scheduler workers device chains draws max_iterations seed",
}
_SECTION_OF = {name: title for title, names in _SECTIONS.items() for name in names.split()}
# In place of the Python types that Typer shows.
_METAVARS = {
    "float,float": "LOW HIGH", "float": "NUMBER", "int": "N", "path": "FILE", "str": "NAME",
}  # fmt: skip


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            title: [] for title in ("Arguments", "Options", *_SECTIONS)
        }
        for one in self.get_params(ctx):
            if record := one.get_help_record(ctx):
                is_option = one.param_type_name == "option"
                title = _SECTION_OF.get(one.name or "", "Options") if is_option else "Arguments"
                name = re.sub(r"<(.*)>\S*", _metavar if is_option else "", record[0])
                sections[title].append((name.strip(), record[1]))
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _metavar(match: re.Match[str]) -> str:
    return next((word for kind, word in _METAVARS.items() if kind in match[1].lower()), match[0])
