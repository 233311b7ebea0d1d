"""Matplotlib figures of a tagger's evidence, and of the notebooks' results."""

from c2i.plots.tagger_plots import explanation_figure, patches_figure, reliability_figure

__all__ = ["explanation_figure", "patches_figure", "reliability_figure"]
