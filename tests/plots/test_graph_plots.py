from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from scipy.spatial.distance import cdist

from c2i import Collection
from c2i.plots.figure import Figure
from c2i.plots.graph_plots import GraphDrawing, around_class, neighbour_matrix, whole_graph


def test_long_names_stay_apart_and_distinct_in_a_crowded_graph(make_photos):
    paths = sorted(make_photos(*(f"{i}.png" for i in range(60))).iterdir())
    classes = [f"{'W' * (i % 30)}warbler{' _'[i % 2] * (i % 3)}{i}" for i in range(70)]
    labels = np.random.default_rng(0).random((60, 70)) < 0.1
    figure = whole_graph(Collection(paths, classes, labels))
    FigureCanvasAgg(figure).draw()
    names = [text for text in figure.axes[0].texts if "arrows are drawn" not in text.get_text()]
    assert len({name.get_text() for name in names}) == 70
    boxes = [name.get_window_extent() for name in names]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def collection(labels):
    return Collection(map(str, range(len(labels))), "abcdefgh"[: labels.shape[1]], labels)


def arrows(ax):
    """The (tail, head) of each arrow, by the names that its ends lie nearest to."""
    names = [text for text in ax.texts if text.get_bbox_patch()]
    places = [name.get_position() for name in names]
    found = set()
    for arrow in ax.patches:
        arrow.set_arrowstyle("-")
        ends = arrow.get_path().vertices[[0, -1]]
        found.add(tuple(names[i].get_text() for i in cdist(ends, places).argmin(axis=1)))
    return found


@pytest.fixture(scope="module")
def dense():
    """Photos whose graph has every edge, and each class's neighbours from the strongest down."""
    labels = np.random.default_rng(1).random((2000, 6)) < np.linspace(0.3, 0.8, 6)
    shares = pd.DataFrame(labels, columns=list("abcdef"))
    ranked = {c: shares[shares[c]].mean().drop(c).nlargest(5).index.tolist() for c in shares}
    return collection(labels), ranked


def test_a_dense_graph_shows_each_classes_two_strongest_arrows_and_says_so(dense):
    photos, ranked = dense
    (ax,) = whole_graph(photos).axes
    assert arrows(ax) == {(tail, head) for tail in ranked for head in ranked[tail][:2]}
    assert ax.texts[-1].get_text().startswith("12 of 30 arrows")
    assert arrows(whole_graph(photos, threshold=1).axes[0]) == set()


def test_a_highlighted_class_shows_all_its_arrows(dense):
    photos, ranked = dense
    drawing = GraphDrawing(photos)
    ax = Figure(drawing.height, by_hand=True).canvas_at(0, 0, drawing.width, drawing.height)
    drawing.draw(ax, 0.1, "a")
    assert {head for tail, head in arrows(ax) if tail == "a"} == set(ranked["a"])


def test_the_matrix_has_a_row_per_class_and_a_cell_per_edge():
    labels = np.array([[1, 1, 0]] + [[0, 1, 0]] * 19 + [[0, 0, 1]], bool)
    ax = neighbour_matrix(collection(labels)).axes[0]
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    cells = pd.DataFrame(ax.collections[0].get_array().filled(np.nan), names, names)
    assert cells.stack().dropna().to_dict() == {("a", "b"): 1}


@pytest.mark.parametrize("labels", [[[1]], [[1, 0], [0, 1]], [[1, 0], [1, 0]]])
def test_a_graph_without_edges_shows_its_classes(labels):
    photos = collection(np.array(labels, bool))
    figure = whole_graph(photos)
    assert [text.get_text() for text in figure.axes[0].texts] == photos.classes
    assert figure.encoded()[1] and neighbour_matrix(photos).encoded()[1]


def test_a_class_without_photos_is_explained():
    figure = around_class(collection(np.array([[1, 0], [1, 0]], bool)), "b")
    assert figure.get_suptitle() == "None of these photos has “b”, so it has no context"
