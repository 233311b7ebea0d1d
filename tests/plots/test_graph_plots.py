from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from c2i import Collection
from c2i.plots.graph_plots import whole_graph


def test_long_names_stay_apart_and_distinct_in_a_crowded_graph(make_photos):
    paths = sorted(make_photos(*(f"{i}.png" for i in range(60))).iterdir())
    classes = [f"{'W' * (i % 30)}warbler{' _'[i % 2] * (i % 3)}{i}" for i in range(70)]
    labels = np.random.default_rng(0).random((60, 70)) < 0.1
    figure = whole_graph(Collection(paths, classes, labels))
    FigureCanvasAgg(figure).draw()
    names = figure.axes[0].texts
    assert len({name.get_text() for name in names}) == 70
    boxes = [name.get_window_extent() for name in names]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
