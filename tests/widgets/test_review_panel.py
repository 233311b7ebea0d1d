import json
import shutil

import pandas as pd
import pytest

from c2i import Review, Tagger
from c2i.widgets import review_panel


@pytest.fixture
def library(small_scenes, tmp_path):
    """Three pages of small photos without labels, and a table of the truth by file name."""
    (folder := tmp_path / "library").mkdir()
    for path in small_scenes.paths:
        shutil.copy(path, folder)
    names = [path.name for path in small_scenes.paths]
    return folder, pd.DataFrame(small_scenes.labels, names, small_scenes.classes)


@pytest.fixture
def panel(library):
    return review_panel(Review(library[0], features="classic", wait=False))


def do(panel, action, **arguments):
    reply = panel.serve({"id": 1, "action": action, "arguments": arguments})
    assert not reply["isError"], reply["text"]
    json.dumps([panel.state, panel.page, panel.enlarged], allow_nan=False)
    return reply["text"]


def shown(panel):
    return [card["name"] for card in panel.page["cards"]]


@pytest.mark.parametrize("view", ["browse", "questions", "check", "patches", "search", "save"])
def test_every_view_opens_at_every_stage(panel, library, view):
    first = library[1]["cat"].idxmax()
    steps = [
        ("describe", {}),
        ("choose_tag", {"name": "cat"}),
        ("answer", {"answers": {first: False}}),
        ("answer", {"answers": {first: True}, "point": [20.5, 20]}),
        ("choose_tag", {"name": "grass"}),
        ("choose_tag", {"name": "CAT"}),
        *[("undo", {})] * 3,
    ]
    for action, arguments in steps:
        do(panel, "show", view=view, **{"tags": ["cat"]} if view == "search" else {})
        do(panel, action, **arguments)
        do(panel, "turn", pages=1)
    assert panel.state["tags"] == ["cat"]
    assert panel.controller.review.tags == []


def test_the_count_is_that_of_the_photos_that_get_the_tag(panel, library):
    _, truth = library
    review = panel.controller.review
    do(panel, "choose_tag", name="cat")
    do(panel, "answer", answers={truth["cat"].idxmax(): True})
    do(panel, "save_model", path="mine.c2i")
    assert Tagger.load(review.folder / "mine.c2i").classes_ == ["cat"]
    do(panel, "show", view="questions")
    first = shown(panel)
    do(panel, "answer", answers={name: bool(truth.loc[name, "cat"]) for name in first[:8]})
    do(panel, "turn", pages=1)
    assert not set(first) & set(shown(panel))
    for percent in 10, 90:
        do(panel, "set_threshold", percent=percent, tag="cat")
        assert panel.state["reach"]["counts"][percent] == len(review.search("cat"))


def test_errors_reach_the_page(panel):
    reply = panel.serve({"id": 1, "action": "save_model", "arguments": {"path": "m.c2i"}})
    assert reply["isError"]
    assert "no tag is learned yet" in reply["text"]
    assert panel.serve({"id": 1, "action": "_draw"})["isError"]


def test_doubtful_labels_open_first(library):
    folder, truth = library
    doubts = pd.DataFrame({"path": [str(folder / n) for n in truth.index[:3]], "class": [*"aba"]})
    panel = review_panel(Review(folder, features="classic", wait=False), doubts=doubts)
    assert shown(panel) == truth.index[[0, 2]].tolist()
    do(panel, "choose_tag", name="b")
    assert shown(panel) == [truth.index[1]]
