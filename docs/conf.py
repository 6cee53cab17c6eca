"""Sphinx's settings for `make docs`.

The source folder is the repository's root, so that links between Markdown files work on the site
as they do in a checkout. The README is the front page.
"""

import shutil
from pathlib import Path
from posixpath import normpath

import fastmine
from fastmine.models.base import Estimator

project = "fastmine"
release = fastmine.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "benchmarks/**.md", "examples/*.md"]
exclude_patterns = [".*", "build", "docs/_templates"]
templates_path = [str(Path(__file__).with_name("_templates"))]
default_role = "literal"
smartquotes = False
highlight_language = "none"
myst_heading_anchors = 4
myst_enable_extensions = ["html_image"]

# A docstring gives each parameter's type in words.
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"fastmine {release}"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False
toc_object_entries_show_parents = "hide"

# The pages in docs/, by section. One that is not listed fails the build.
SIDEBAR = {
    "Start": "installation rare-class regression walkthrough choosing command-line",
    "Data": "reading tables values levels weights plots ../examples/README",
    "Models": "tree rules fsm neighbours incnet additive boosting committees maps",
    "Studies": "evaluation projects explaining intervals scoring sql format",
    "Reference": "api limits performance benchmarks/* ../benchmarks/** architecture ../CHANGELOG",
}
# Studies, reports and files know a model through these. The API pages leave them out.
autosummary_context = {"protocol": [name for name in vars(Estimator) if name[0] != "_"]}


def add_sidebar(app, page, source):
    if page == root_doc:
        for caption, pages in SIDEBAR.items():
            entries = "".join(f"{normpath(f'docs/{name}')}\n" for name in pages.split())
            source[0] += (
                f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n:glob:\n\n{entries}```\n"
            )


def add_index(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def skip_member(app, what, name, member, skip, options):
    """Leave out what classes inherit from other libraries."""
    home = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return skip or (what == "class" and not home.startswith("fastmine"))


def setup(app):
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_index)
    app.connect("autodoc-skip-member", skip_member)
