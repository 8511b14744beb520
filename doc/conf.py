"""Settings for Sphinx. The manual builds offline, so it links to no other project's index."""

import logging
import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from sk_pacbayes import __version__

project = "sk-pacbayes"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["examples"]  # the gallery makes its own pages of these
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",  # ignored by git
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"demo\.py$",
    "within_subsection_order": ExplicitOrder(
        ["tune.py", "report.py", "threshold.py", "retrain.py", "explain.py", "*"]
    ),
    # An example can break through a change in the library, with no change of its own.
    "run_stale_examples": True,
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

# The theme's colour styles turn on every logger, and SHAP then logs each row that it explains.
logging.getLogger("shap").setLevel(logging.WARNING)

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
