"""Renaming, removing and redoing, and what must stay the same meanwhile."""

import shutil

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from c2i import Review, Tagger, load_dataset, read_collection
from c2i.labels.answers import table as table_module
from c2i.xmp.packet import FLAT, Packet
from tests.command_line import c2i


def reopened(folder, **options):
    return Review(folder, features="classic", **options)


@pytest.fixture
def review(library):
    folder, truth = library
    review = reopened(folder)
    for tag in "cat", "grass":
        review.answer(tag, truth[tag][:20].to_dict())
    return review


def in_sidecars(folder):
    found = {}
    for file in folder.glob("*.xmp"):
        for word in Packet(file.read_bytes()).fields[FLAT]:
            found.setdefault(word, set()).add(file.with_suffix(""))
    return found


@pytest.mark.parametrize("name", ["kitten", "CAT"])
def test_a_renamed_tag_keeps_its_model_and_check_and_its_sidecars_follow(review, name):
    review.set_threshold("cat", 0.02)
    review.answer("cat", dict.fromkeys(review.check("cat", 3), True))
    review.write_tags()
    before, checked = in_sidecars(review.folder), review.precision("cat")
    review.rename("Cat", name)
    (again := reopened(review.folder)).write_tags()
    assert in_sidecars(review.folder) == {name: before["cat"], "grass": before["grass"]}
    assert (again.precision(name), checked.checked) == (checked, 3)
    assert set(read_collection(review.folder).classes) == {name, "grass"}


def test_a_rename_merges_no_tags_and_outlasts_a_stale_spreadsheet(review):
    opened = review.table.read_bytes()
    with pytest.raises(ValueError, match="there is a tag 'Grass' already"):
        review.rename("cat", "Grass")
    assert review.table.read_bytes() == opened
    review.rename("cat", "kitten")
    review.table.write_bytes(opened)
    assert review.tags == ["grass", "kitten"]


def test_a_removed_tag_leaves_the_sidecars_and_can_be_brought_back(review):
    review.write_tags()
    before, answers = in_sidecars(review.folder), review.answers("cat")
    review.remove("cat")
    review.write_tags()
    assert (review.tags, in_sidecars(review.folder)) == (["grass"], {"grass": before["grass"]})
    (again := reopened(review.folder)).undo()
    again.write_tags()
    assert (again.answers("cat"), in_sidecars(review.folder)) == (answers, before)


def test_a_tag_that_is_left_out_reaches_no_sidecar(review, tmp_path):
    review.tagger().save(model := tmp_path / "model.c2i")
    review.write_tags()
    before = in_sidecars(review.folder)
    review.leave_out("cat")
    reopened(review.folder).write_tags()
    assert in_sidecars(review.folder) == {"grass": before["grass"]}
    assert c2i("tag", model, review.folder, "--xmp", "--out", tmp_path / "t.csv").exit_code == 0
    assert in_sidecars(review.folder) == {"grass": before["grass"]}
    review.leave_out("cat", False)
    review.write_tags()
    assert in_sidecars(review.folder) == before


def test_redo_works_after_a_restart_until_the_tag_has_a_new_step(review):
    photo, answers = review.paths[-1], review.answers("cat")
    review.answer("cat", {photo: True}, points={photo: (5, 6)})
    assert [review.undo("cat"), review.undo("cat")] == [1, 20]
    again = reopened(review.folder)
    assert [again.redo(), again.redo("cat"), again.redo()] == [20, 1, 0]
    assert (review.answers("cat"), review.points("cat")) == (
        answers | {photo: True},
        {photo: (5, 6)},
    )
    review.undo()
    review.answer("cat", {photo: False})
    assert review.redo() == 0


def test_new_photos_change_neither_a_model_nor_its_check(review):
    review.set_threshold("grass", 0.02)
    sample = review.check("grass", 8)
    review.answer("grass", dict.fromkeys(sample, True) | {sample[0]: False})
    before, tagged = review.probabilities("grass"), len(review.search("grass"))
    for path in load_dataset("scenes", n_images=100).paths[60:]:
        shutil.copy(path, review.folder)
    review.refresh()
    review.answer("cat", {review.paths[-1]: True})
    review.tagger()
    for own in review, reopened(review.folder):
        after, precision = own.probabilities("grass"), own.precision("grass")
        assert after[before.index].tolist() == pytest.approx(before, abs=1e-5)
        assert (precision.right, precision.checked) == (7, 8)
        assert precision.added == len(own.search("grass")) - tagged > 0
    review.answer("grass", dict.fromkeys(review.check("grass", 12), True))
    assert review.precision("grass").added == 0


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_no_new_photo_cuts_a_check_short(review, is_from_an_earlier_release):
    review.set_threshold("grass", 0.02)
    for said in True, False:
        review.answer("grass", dict.fromkeys(review.check("grass", 3), said))
    if is_from_an_earlier_release:
        shutil.rmtree(next(review.folder.glob(".*c2i-models")))
        review = reopened(review.folder)
        assert review.precision("grass").checked == 6
    for path in load_dataset("scenes", n_images=90).paths[60:]:
        shutil.copy(path, review.folder)
        review.refresh()
        assert review.precision("grass").value == 0.5


def test_a_removed_tag_outlasts_typed_rows_and_the_reuse_of_its_name(make_photos):
    folder = make_photos("a.png", "b.png")
    (folder / "c2i-answers.csv").write_text(
        "image,tag,answer\na.png,cat,yes\nb.png,dog,no", "utf-8"
    )
    (review := reopened(folder)).remove("cat")
    review.undo()
    assert review.tags == ["cat", "dog"]
    review.remove("cat")
    review.answer("cat", {"b.png": False})
    review.undo()
    review.rename("dog", "cat")
    review.rename("cat", "dog")
    review.undo("cat")
    assert review.answers("cat") == {folder / "a.png": True}


def test_an_edit_in_an_open_spreadsheet_outlasts_undo_and_redo(review):
    opened, (photo, said) = pd.read_csv(review.table), next(iter(review.answers("cat").items()))
    review.undo("cat")
    review.redo("cat")
    opened.loc[0, "answer"] = "no" if said else "yes"
    opened.to_csv(review.table, index=False)
    assert (review.answers("cat")[photo], len(review.answers("cat"))) == (not said, 20)


def test_a_subfolders_own_tag_is_written_though_the_folder_above_leaves_it_out(review):
    review.leave_out("cat")
    (inner := review.folder / "inner").mkdir()
    photo = review.paths[-1].rename(inner / "photo.png")
    (own := reopened(inner)).answer("cat", {photo: True})
    own.write_tags()
    assert in_sidecars(inner) == {"cat": {photo}}


def test_a_library_that_outgrows_its_first_photos_says_that_it_learns_again(library, tmp_path):
    folder, truth = library
    (small := tmp_path / "small").mkdir()
    for name in truth.index[:10]:
        shutil.copy(folder / name, small)
    (review := reopened(small)).answer("cat", truth["cat"][:8].to_dict())
    assert review.is_learned("cat")
    shutil.copytree(folder, small, dirs_exist_ok=True)
    with pytest.warns(UserWarning, match="held only 10 photos"):
        grown = reopened(small).probabilities("cat")
    (fresh := reopened(folder)).answer("cat", truth["cat"][:8].to_dict())
    assert grown.tolist() == pytest.approx(fresh.probabilities("cat").tolist(), abs=1e-5)


def test_damaged_models_are_learned_again(review):
    before = review.probabilities("cat")
    for file in (files := list(review.folder.glob(".*c2i-models/*"))):
        file.write_bytes(b"damaged")
    assert len(files) == 2
    assert reopened(review.folder).probabilities("cat").tolist() == pytest.approx(before, abs=1e-5)


def test_an_answer_neither_reads_nor_formats_the_earlier_rows(review, monkeypatch):
    rows, cells = [], table_module._cells
    monkeypatch.setattr(table_module, "_entry", None)
    monkeypatch.setattr(table_module, "_cells", lambda entry: rows.append(entry) or cells(entry))
    for photo in review.paths[-3:]:
        review.answer("cat", {photo: True})
        assert review.answers("cat")[photo]
    assert len(rows) == 3


STEPS = st.one_of(
    st.tuples(
        st.just("answer"),
        st.sampled_from("abB"),
        st.integers(0, 2),
        st.sampled_from([True, False, None]),
    ),
    st.tuples(st.sampled_from(["undo", "redo", "remove", "leave_out"]), st.sampled_from("ab")),
    st.tuples(st.just("rename"), st.sampled_from("ab"), st.sampled_from("abA")),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(STEPS, min_size=5, max_size=14))
def test_a_window_that_stays_open_agrees_with_one_opened_for_each_step(
    make_photos, tmp_path_factory, steps
):
    folder, place = make_photos("0.png", "1.png", "2.png"), tmp_path_factory.mktemp("tables")
    staying = reopened(folder, answers=place / "one.csv", wait=False)
    for action, tag, *rest in steps:
        outcomes = []
        for own in staying, reopened(folder, answers=place / "two.csv", wait=False):
            arguments = [{f"{rest[0]}.png": rest[1]}] if action == "answer" else rest
            try:
                result = getattr(own, action)(tag, *arguments)
            except ValueError as error:
                result = str(error)
            files = [
                file.read_text("utf-8")
                for file in sorted(place.glob(f"*{own.table.name}*"))
                if "lock" not in file.name
            ]
            outcomes.append([result, {t: own.answers(t) for t in own.tags}, own.left_out, files])
        assert outcomes[0] == outcomes[1]


def test_a_confirmed_label_is_not_doubted_again(library):
    folder, truth = library
    labels = truth[["cat", "grass"]].copy()
    labels.iloc[:4] = ~labels.iloc[:4]
    labels.astype(int).rename_axis("image").to_csv(folder / "labels.csv")
    doubts = Tagger(features="classic").fit(read_collection(folder)).doubtful_labels(None)
    path, tag, doubt, _ = doubts.iloc[0]
    reopened(folder).answer(tag, {path: doubt == "wrong"})
    later = Tagger(features="classic").fit(read_collection(folder)).doubtful_labels(None)
    pd.testing.assert_frame_equal(later, doubts[1:].reset_index(drop=True))
