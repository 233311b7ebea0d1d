"""What the notebooks check and show before their reader has chosen anything."""

from pathlib import Path

import pandas as pd
import pytest

from c2i import Collection, Review, Tagger, read_collection
from c2i.notebook import check_before_training, example_folders, kept_example_folders, tagger_text
from c2i.notebook.equalities import assert_equal
from c2i.notebook.examples import MISLABELLED


@pytest.mark.parametrize(
    ("values", "message"),
    [({"label": "cow"}, "the classes are brick"), ({"new_photos": "nowhere"}, "no folder")],
)
def test_a_wrong_class_or_path_is_refused_before_training(few_photos, tmp_path, values, message):
    values = {"label": None, "new_photos": None} | values
    with pytest.raises((ValueError, OSError), match=message):
        check_before_training(read_collection(few_photos), out=tmp_path, **values)


def test_notebook_6_finds_the_wrong_labels_that_it_planted(tmp_path):
    photos = read_collection(example_folders(tmp_path)[0])
    doubts = Tagger(features="classic").fit(photos).doubtful_labels(6)
    found = {(Path(path).name, name) for path, name, *_ in doubts.itertuples(index=False)}
    assert found >= {(f"scene-{i:04}.png", name) for i, name in MISLABELLED.items()}


@pytest.mark.parametrize(
    ("by_hand", "library"), [([1, 2], [1, 2.001]), ([1, 1], [[1], [1]]), (float("nan"),) * 2]
)
def test_an_equality_that_does_not_hold_stops_the_notebook(by_hand, library, capsys):
    with pytest.raises(AssertionError, match="Not equal to solve"):
        assert_equal("equal to solve", by_hand, library)
    assert capsys.readouterr().out == ""


@pytest.fixture
def predicted(scenes, tmp_path):
    """A table of `c2i tag`, in which the highest probability is below its class's threshold."""
    rows = [
        (scenes.paths[0], "", "no tag", 0.1, 0.95),
        (scenes.paths[1], "cat", "tagged", 0.4, 0.1),
        ("broken.jpg", "", "unreadable: truncated", None, None),
        (scenes.paths[2], "cat", "tagged", 0.8, 0.2),
    ]
    table = pd.DataFrame(rows, columns=["path", "tags", "status", "p(cat)", "p(grass)"])
    table.to_csv(tmp_path / "predicted.csv", index=False)
    return tmp_path / "predicted.csv"


def test_new_photos_are_listed_by_their_likeliest_tag(predicted):
    assert tagger_text.first_tags(predicted).plain.splitlines()[1:] == [
        "cat: 0.80; scene-0002.png",
        "cat: 0.40; scene-0001.png",
        "no tag; scene-0000.png",
    ]


def test_the_tag_to_explain_is_one_that_was_given(scenes, tagger, predicted):
    assert tagger_text.photo_to_explain(scenes, predicted, None) == (scenes.paths[2], "cat")
    # No new photo has this tag, and the first labels are wrong.
    flipped = Collection(scenes.paths, scenes.classes, scenes.labels | True)
    photo, name = tagger_text.photo_to_explain(flipped, predicted, "grass", tagger)
    assert name == "grass"
    assert photo != scenes.paths[0]
    assert tagger.explain(photo, name).is_tagged


def test_the_example_keeps_its_answers_when_it_is_made_again(empty_cache):
    review = Review(kept_example_folders()[0], features="classic", wait=False)
    review.answer("cat", {"scene-0000.png": True})
    assert "c2i-answers.csv" in read_collection(kept_example_folders()[0]).label_source
