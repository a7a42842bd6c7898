"""Sphinx's settings. It builds offline, so nothing here may fetch anything."""

from importlib.metadata import version as installed

project = "retrodict"
copyright = "The retrodict developers"
release = installed(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_copy_source = False

# Anchors as on GitHub, so that one link serves the site and the repository.
myst_heading_anchors = 3
# It would turn --sigma into a dash and "auto" into curly quotes.
smartquotes = False

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
