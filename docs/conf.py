"""Sphinx's settings. It builds offline, so nothing here may fetch anything."""

from importlib.metadata import version as installed

from sphinx.ext.napoleon import Config, NumpyDocstring

project = "retrodict"
copyright = "The retrodict developers"
release = installed(project)

extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_copy_source = False

# Anchors as on GitHub, so that one link serves the site and the repository.
myst_heading_anchors = 3
# It would turn --sigma into a dash and "auto" into curly quotes.
smartquotes = False

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"


def read_parameters(app, what, name, thing, options, lines):
    """Napoleon as an extension would also take an attribute's words before a colon for its type."""
    if what == "function":
        lines[:] = NumpyDocstring(lines, Config(napoleon_use_param=False)).lines()


def hide_constructors_of_results(app, what, name, thing, *_):
    return ("", None) if what == "class" and hasattr(thing, "summary") else None


def setup(app):
    app.connect("autodoc-process-docstring", read_parameters)
    app.connect("autodoc-process-signature", hide_constructors_of_results)
