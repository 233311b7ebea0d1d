"""The toys' figures write the numbers that the reader checks."""

import numpy as np

from c2i.features import Classic
from c2i.plots import photo_plots, toys


def written(ax):
    return {tuple(map(float, text.xy)): text.get_text() for text in ax.texts if text.get_text()}


def test_each_search_starts_from_its_own_side():
    i2c, c2i = toys.searches([[0, 0]], {"bag": [[0, 1], [3, 4]]}).axes
    assert (i2c.get_title(), written(i2c)) == ("I2C, bag: 26", {(0, 1): "1", (3, 4): "25"})
    assert (c2i.get_title(), written(c2i)) == ("C2I, bag: 1", {(0, 0): "1"})


def test_every_point_bears_its_number_also_under_a_method_that_is_constant():
    methods = {"difference": lambda x: x[:, 0] - x[:, 1], "nothing": lambda x: -0.0 * x[:, 0]}
    figure = toys.scores([[1, 3], [4, 2]], [True, False], methods, ("x", "y"), new={"n": [2, 2]})
    assert written(figure.axes[0]) == {(1, 3): "−2", (4, 2): "2", (2, 2): "0"}
    assert set(written(figure.axes[1]).values()) == {"0"}


def test_a_bags_curves_are_the_rows_that_its_table_marks(scenes):
    (bag,) = Classic().transform(scenes[:1])
    _, table, curves = photo_plots.bag(scenes.paths[0], Classic()).axes
    rows = [line.get_ydata()[0] for line in table.lines]
    assert len(set(rows)) == 3
    np.testing.assert_array_equal([line.get_ydata() for line in curves.lines], bag[rows])
