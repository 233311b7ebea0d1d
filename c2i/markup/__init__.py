"""All the HTML of notebooks, widgets and reports. It comes from the Jinja files in templates/.

They escape every value, so the name of a class or a file can never become markup.
"""

from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__name__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Fill in the template of a whole page."""
    return _TEMPLATES.get_template(template).render(values) + "\n"


def macros(template: str) -> Any:
    """Return a template's macros as attributes. Each is a function that returns HTML."""
    return _TEMPLATES.get_template(template).module
