"""Sphinx's settings."""

from c2i_core import __version__

project = "c2i"
release = __version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinxcontrib.katex"]

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True  # As in Jupyter, a formula on display needs no blank lines.
myst_heading_anchors = 3  # Named as on GitHub.
nb_execution_mode = "off"  # The notebooks are committed with their outputs, which the tests check.
nb_merge_streams = True

# The browser sets MathML itself, so KaTeX needs neither its fonts nor its style sheet from a host.
katex_options = 'output: "mathml"'
katex_css_path = "site.css"

default_role = "literal"  # Docstrings mark code with single backticks.
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "c2i"
html_static_path = ["static"]
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # It fetches each page, which a browser forbids under file://.
