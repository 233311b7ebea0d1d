"""A user's names stay text in notebooks, widgets and figures. Reports and CSV files have their
own tests."""

import io
import warnings

import nbformat
import pytest
from ipywidgets import HTML, HTMLMath, Label
from matplotlib.text import Text

from benchmarks.widgets import panels
from c2i import Collection
from c2i.plots.figure import Figure, literal
from c2i.plots.graph_plots import whole_graph
from c2i.report.executing import execute
from tests.command_line import AWKWARD

NAMES = [AWKWARD, "$x$", "\\$x$", "{x}", "=1+1", "_a", 'a"); raise SystemExit("', "a\\", "'''\n1/0"]


def test_a_parameter_never_runs_as_code(tmp_path):
    cells = [
        nbformat.v4.new_code_cell("names = []", metadata={"tags": ["parameters"]}),
        nbformat.v4.new_code_cell("print(ascii([names, strike]))"),
    ]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "n.ipynb")
    strike = [{"label": name} for name in NAMES]
    executed = execute(tmp_path / "n.ipynb", {"names": NAMES, "strike": strike})
    assert executed.cells[-1].outputs[0].text.strip() == ascii([NAMES, strike])


@pytest.mark.parametrize("name", NAMES[:-1])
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


def test_widgets_show_a_name_as_text(scenes):
    classes = [f"{i}{AWKWARD}" for i in range(len(scenes.classes))]
    for panel in panels(Collection(scenes.paths, classes, scenes.labels)).values():
        assert panel.picture.value
        markup = "".join(part.value for part in descendants(panel) if isinstance(part, HTML))
        assert "<script" not in markup
        assert not any(isinstance(part, Label | HTMLMath) for part in descendants(panel))


def descendants(widget):
    return [
        widget,
        *(part for child in getattr(widget, "children", ()) for part in descendants(child)),
    ]
