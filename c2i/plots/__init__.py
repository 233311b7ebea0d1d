"""Matplotlib figures of a tagger's evidence, and of the notebooks' results."""

from typing import TYPE_CHECKING

from c2i.plots.tagger_plots import (
    explanation_figure,
    map_figure,
    patches_figure,
    reliability_figure,
)

if TYPE_CHECKING:  # These are modules, which load only when they are imported by name.
    from c2i.plots import (
        annotation_plots,
        charts,
        graph_plots,
        match_plots,
        paper_charts,
        paper_tables,
        photo_plots,
        sweeps,
        toys,
    )

__all__ = [
    "annotation_plots",
    "charts",
    "explanation_figure",
    "graph_plots",
    "map_figure",
    "match_plots",
    "paper_charts",
    "paper_tables",
    "patches_figure",
    "photo_plots",
    "reliability_figure",
    "sweeps",
    "toys",
]
