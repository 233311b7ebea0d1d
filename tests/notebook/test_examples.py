"""What the notebooks check and show before their reader has chosen anything."""

from pathlib import Path

import pytest

from c2i import Review, Tagger, read_collection
from c2i.notebook import check_before_training, example_folders, kept_example_folders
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


def test_the_example_keeps_its_answers_when_it_is_made_again(empty_cache):
    review = Review(kept_example_folders()[0], features="classic", wait=False)
    review.answer("cat", {"scene-0000.png": True})
    assert "c2i-answers.csv" in read_collection(kept_example_folders()[0]).label_source
