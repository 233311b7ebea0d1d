"""The notebooks' widgets. Each is a plain function that returns a view, and a few controls."""

from c2i.widgets.context import context_panel
from c2i.widgets.curation import curation_panel
from c2i.widgets.exemplars import exemplars_panel
from c2i.widgets.matches import matches_panel
from c2i.widgets.review.widget import review_panel
from c2i.widgets.weights import weights_panel

__all__ = [
    "context_panel",
    "curation_panel",
    "exemplars_panel",
    "matches_panel",
    "review_panel",
    "weights_panel",
]
