import json
import shutil

import pandas as pd
import pytest

from c2i import Review, Tagger
from c2i.widgets import review_panel
from c2i.widgets.review import background
from c2i.xmp.packet import FLAT, Packet
from tests.tiny_siglip import siglip_that_finds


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
    do(panel, "choose_tag", name="new")
    assert panel.page["view"] == "browse"


def test_the_panel_opens_on_the_last_tag_and_names_what_it_undoes(library):
    folder, truth = library
    (review := Review(folder, features="classic")).answer("cat", {truth.index[0]: True})
    review.answer("zebra", {truth.index[1]: True})
    review.answer("zebra", {(last := truth.index[-1]): False})
    panel = review_panel(Review(folder, features="classic"))
    assert last not in shown(panel)
    assert do(panel, "undo") == f"Undid the answer on zebra for {last} (no)."
    assert panel.state["focus"] == last
    assert last in shown(panel)
    assert do(panel, "redo").startswith("Redid the answer on zebra")
    assert (len(review.answers("cat")), len(review.answers("zebra"))) == (1, 2)


@pytest.mark.parametrize("view", ["browse", "questions"])
@pytest.mark.parametrize("is_redrawn", [False, True])
def test_a_missing_photo_does_not_cost_the_others_their_answers(panel, library, view, is_redrawn):
    do(panel, "choose_tag", name="cat")
    do(panel, "answer", answers={library[1].index[-1]: True})
    do(panel, "show", view=view)
    names = shown(panel)
    (library[0] / names[3]).unlink()
    if is_redrawn:
        do(panel, "set_threshold", percent=40, tag="cat")
    do(panel, "answer", answers=dict.fromkeys(names, False))
    assert panel.state["no"] == len(names) - 1


def test_search_follows_the_chip_and_answers_are_filtered(panel, library):
    review, truth = panel.controller.review, library[1][:9]
    for tag in "cat", "grass":
        review.answer(tag, truth[tag].to_dict())
    do(panel, "show", view="search", tags=["cat"])
    do(panel, "choose_tag", name="grass")
    assert shown(panel) == [path.name for path in review.search("grass")[:12]]
    for order, said in ("yes", True), ("no", False):
        do(panel, "show", view="browse", order=order)
        assert set(shown(panel)) == set(truth.index[truth["grass"] == said])


def test_the_keyword_button_stays_until_its_photos_are_answered(library):
    folder, truth = library
    for name in truth.index[:2]:
        (packet := Packet()).update({FLAT: ["Cat"]})
        (folder / f"{name}.xmp").write_bytes(packet.to_bytes())
    (review := Review(folder, features="classic")).answer(
        "cat", dict.fromkeys(truth.index[1:5], True)
    )
    panel = review_panel(review)
    assert panel.state["keyworded"] == 1
    do(panel, "use_keywords")
    assert panel.state["keyworded"] == 0


def test_the_panel_says_when_nothing_is_left_to_ask_or_to_check(library):
    folder, truth = library
    (review := Review(folder, features="classic")).answer("cat", truth["cat"][:4].to_dict())
    review.answer("cat", {truth["cat"].idxmax(): True})
    do(panel := review_panel(review), "show", view="questions")
    assert not panel.page["isEnough"]
    review.answer("cat", truth["cat"].drop(truth.index[~truth["cat"]][-2:]).to_dict())
    review.set_threshold("cat", 0.99)
    do(panel, "show", view="questions")
    assert (panel.page["isEnough"], len(shown(panel))) == (True, 2)
    assert "nothing to check" in panel.state["precision"]


def test_an_answered_doubt_stays_away_and_the_others_show_their_label(library):
    folder, truth = library
    paths = [str(folder / name) for name in truth.index[:3]]
    doubts = pd.DataFrame({"path": paths, "class": "cat", "doubt": ["wrong", "wrong", "missing"]})
    (review := Review(folder, features="classic")).answer("cat", {paths[0]: True})
    assert [card["label"] for card in review_panel(review, doubts=doubts).page["cards"]] == [
        True,
        False,
    ]


def test_nothing_is_downloaded_unasked(library, monkeypatch):
    monkeypatch.setattr("c2i.features.network._from_hub", None)
    panel = review_panel(Review(library[0], features="classic", siglip="nobody/nothing"))
    do(panel, "choose_tag", name="cat")
    assert panel.state["needsDownload"]
    reply = panel.serve({"id": 1, "action": "start", "arguments": {"description": "a cat"}})
    assert "not agreed" in reply["text"]


def test_a_search_is_usable_early_and_makes_one_step(library, tmp_path, monkeypatch):
    folder, truth = library
    siglip = siglip_that_finds(tmp_path / "siglip", [folder / n for n in truth.index], truth["cat"])
    monkeypatch.setattr(background, "_FIRST_GUESSES", 10)
    monkeypatch.setattr(background, "_SECONDS_AT_ONCE", 0)
    monkeypatch.setattr("c2i.review.naming.workers", lambda: 2)
    panel = review_panel(review := Review(folder, features="classic", siglip=siglip))
    do(panel, "choose_tag", name="cta")
    do(panel, "start", description="a cat")
    assert (panel.page["view"], review.started("cta").searched) == ("questions", 14)
    do(panel, "answer", answers={shown(panel)[0]: False})
    do(panel, "rename", name="cat")
    while panel.state["isWorking"]:
        last = do(panel, "describe")
    assert last.endswith(f"for “a cat” in all {len(truth)} photos.")
    assert "the answer" in do(panel, "undo")
    assert "the start" in do(panel, "undo")
    assert review.tags == []
