"""Sphinx's settings, for `make docs`. The site's root is the repository's, so links work in both."""

import sys
from pathlib import Path

import trocar

sys.path.append(str(Path(__file__).parent))

project, release = "trocar", trocar.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "generated"]

root_doc = "docs/index"
include_patterns = ["docs/**.md", "CHANGELOG.md", "examples/README.md", "src/trocar/vision/weights/*.md"]
exclude_patterns = [".*", "build", "runs", "tests"]
myst_heading_anchors = 4
default_role = "literal"
highlight_language = "none"
smartquotes = False  # It would turn the two hyphens of an option into a dash.

autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
add_module_names = False
python_use_unqualified_type_names = True
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"trocar {release}"
html_favicon = "../src/trocar/console/static/icon.svg"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # A page that is opened as a file may fetch no other.
