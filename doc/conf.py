"""Build with `sphinx-build -W doc OUT`. It needs no network."""

import skdssgp

project = "skdssgp"
author = copyright = "the skdssgp developers"
release = skdssgp.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["templates"]
exclude_patterns = ["_build", "templates", "sg_execution_times.rst"]

autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"quickstart\.py",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "abort_on_example_error": True,
}

html_theme = "pydata_sphinx_theme"
html_title = "skdssgp"
html_show_sourcelink = False
toc_object_entries_show_parents = "hide"
html_static_path = ["static"]
html_css_files = ["tables.css"]
html_sidebars = {"index": [], "benchmarks": [], "architecture": []}


def skip_borrowed(app, what, name, member, skip, options):
    """scikit-learn documents its own methods, and their links lead into its manual."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_borrowed)
