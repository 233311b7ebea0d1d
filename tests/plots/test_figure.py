"""A user's names stay text in figures, in any script."""

import io
import warnings

import pytest
from matplotlib.text import Text

from c2i import Collection
from c2i.plots.figure import Figure, literal
from c2i.plots.graph_plots import whole_graph
from tests.command_line import AWKWARD

NAMES = [AWKWARD, "$x$", "\\$x$", "{x}", "=1+1", "_a", 'a"); raise SystemExit("', "a\\"]


@pytest.mark.parametrize("name", NAMES)
def test_a_figure_draws_a_name_letter_for_letter(name):
    pictures = []
    for text, as_math in (literal(name), True), (name, False):
        figure = Figure(0.5, 4)
        figure.text(0, 0.3, text, parse_math=as_math)
        pictures.append(figure.encoded()[1])
    assert pictures[0] == pictures[1]


def test_a_letter_that_the_default_font_lacks_comes_from_another():
    figure = Figure(0.5, 1)
    figure.text(0, 0, literal("a の"))  # Matplotlib's own STIX fonts have this one.
    with warnings.catch_warnings(action="error"):
        figure.savefig(io.BytesIO())
    assert len(figure.findobj(Text)[0].get_fontfamily()) == 2


def test_the_graph_measures_such_a_name_without_a_warning(scenes):
    with warnings.catch_warnings(action="error"):
        whole_graph(Collection(scenes.paths, ["の", "b"], scenes.labels[:, :2])).encoded()
