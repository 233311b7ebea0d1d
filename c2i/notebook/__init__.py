"""What the notebooks share: their parameters, their examples, and sentences and tables."""

from c2i.notebook.examples import describe, example_class, example_photo
from c2i.notebook.settings import check_parameters
from c2i.notebook.text import bullets, say, table
from c2i.notebook.training import configured_features

__all__ = [
    "bullets",
    "check_parameters",
    "configured_features",
    "describe",
    "example_class",
    "example_photo",
    "say",
    "table",
]
