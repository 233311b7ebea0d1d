import multiprocessing
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pytest
from PIL import Image

from c2i import Review, read_collection
from c2i.labels.answers.keeping import changing
from c2i.labels.answers.overruling import AnswerLookup
from c2i.labels.answers.table import FILE_NAME, Entry
from c2i.xmp.packet import ANSWERED, Packet
from tests.command_line import AWKWARD


@pytest.fixture
def folder(make_photos):
    return make_photos("a.png", "b.png", "trip/c.png", "trip/d.png")


def open_review(folder, **options):
    return Review(folder, features="classic", **options)


def answers(review, tag):
    return {
        p.relative_to(review.folder).as_posix(): said for p, said in review.answers(tag).items()
    }


def known_labels(folder, **options):
    photos = read_collection(folder, **options)
    return {
        (path.name, name): bool(photos.labels[i, k])
        for i, path in enumerate(photos.paths)
        for k, name in enumerate(photos.classes)
        if photos.known[i, k]
    }


def test_only_what_was_answered_is_known(folder):
    review = open_review(folder)
    review.answer("dog", {"a.png": True, folder / "b.png": True, "trip/c.png": True})
    review.answer("Dog", {"b.png": False, "trip/c.png": None})
    review.answer("cat", {"trip/d.png": True})
    expected = {("a.png", "dog"): True, ("b.png", "dog"): False, ("d.png", "cat"): True}
    assert known_labels(folder) == expected == known_labels(folder, labels=FILE_NAME)
    assert open_review(folder).tags == ["cat", "dog"]


@pytest.mark.parametrize("tag", [AWKWARD, "=1+1", "a;b, c|d", "猫", "007", "?", "yes"])
def test_any_name_of_a_tag_comes_back(folder, tag):
    open_review(folder).answer(tag, {"a.png": True})
    assert known_labels(folder) == {("a.png", tag): True}
    assert "\n=" not in (folder / FILE_NAME).read_text("utf-8").replace(",", "\n")


def test_answers_follow_moves_swaps_and_edits(folder):
    open_review(folder).answer("dog", {"a.png": True, "b.png": False, "trip/c.png": True})
    (folder / "a.png").rename(folder / "trip/moved.png")
    (folder / "trip/d.png").rename(folder / "a.png")  # An unanswered photo takes its name.
    with Image.open(folder / "trip/c.png") as photo:
        photo.point(lambda value: 0.8 * value).save(folder / "trip/c.png")
    expected = {"trip/moved.png": True, "b.png": False, "trip/c.png": True}
    review = open_review(folder)
    assert answers(review, "dog") == expected
    assert {name for name, _ in known_labels(folder)} == {"moved.png", "b.png", "c.png"}

    review.answer("cat", {"a.png": True})  # This also saves the edited photo's new pixels.
    (folder / "trip/c.png").rename(folder / "c.png")
    review.refresh()
    assert answers(review, "dog") == {"trip/moved.png": True, "b.png": False, "c.png": True}


def test_a_deleted_photos_answer_waits_for_it_and_passes_to_no_other(folder, tmp_path):
    open_review(folder).answer("dog", {"a.png": True, "b.png": False})
    (folder / "a.png").rename(tmp_path / "away.png")
    (folder / "b.png").rename(folder / "a.png")
    with pytest.warns(UserWarning, match="no longer in the folder"):
        review = open_review(folder)
    assert answers(review, "dog") == {"a.png": False}
    review.answer("cat", {"a.png": True})
    (tmp_path / "away.png").rename(folder / "back.png")
    assert answers(open_review(folder), "dog") == {"a.png": False, "back.png": True}


def test_another_photo_under_the_same_name_gets_no_answer(folder):
    open_review(folder).answer("dog", {"a.png": True, "b.png": True})
    (folder / "trip/d.png").replace(folder / "a.png")
    with pytest.warns(UserWarning, match="look different.*a.png"):
        assert answers(open_review(folder), "dog") == {"b.png": True}


def test_an_answer_is_about_the_photo_that_has_the_name_now(folder):
    (review := open_review(folder)).answer("dog", {"a.png": True})
    (folder / "a.png").rename(folder / "z.png")
    (folder / "b.png").rename(folder / "a.png")
    review.answer("dog", {"a.png": False})
    assert answers(open_review(folder), "dog") == {"z.png": True, "a.png": False}


def test_rows_may_be_sorted_or_copied_in_a_spreadsheet(folder):
    review = open_review(folder)
    for said in True, False:
        review.answer("dog", {"a.png": said})
    table = pd.read_csv(review.table)
    copied = table[:1].assign(image="b.png")
    pd.concat([table, copied]).sort_values("answer").to_csv(review.table, index=False)
    assert answers(review, "dog") == {"a.png": False, "b.png": True}


def test_undo_takes_back_steps_also_in_a_later_review(folder):
    review = open_review(folder)
    review.answer("dog", {"a.png": True, "b.png": True})
    review.answer("dog", {"a.png": False})
    review.answer("cat", {"a.png": True})
    later = open_review(folder)
    assert later.undo("dog") == 1
    assert answers(review, "dog") == {"a.png": True, "b.png": True}
    assert [later.undo(), later.undo(), later.undo()] == [1, 2, 0]
    assert review.tags == []


def answer_many(folder, window):
    review = open_review(folder)
    for number in range(20):
        review.answer(f"{window}{number}", {"a.png": True})
    os._exit(0)  # As after a kill, nothing is flushed.


def test_two_windows_that_are_killed_lose_nothing(folder):
    context = multiprocessing.get_context("spawn")
    windows = [context.Process(target=answer_many, args=(folder, name)) for name in "xy"]
    for window in windows:
        window.start()
    for window in windows:
        window.join()
    assert len(open_review(folder).tags) == 40


def test_a_read_only_folder_needs_only_a_table_elsewhere(folder, tmp_path, monkeypatch):
    before = sorted(folder.rglob("*"))
    review = open_review(folder, answers=tmp_path / "elsewhere" / "mine.csv")
    review.answer("dog", {"trip/c.png": True})
    review.tagger()
    assert sorted(folder.rglob("*")) == before
    assert known_labels(folder, labels=review.table) == {("c.png", "dog"): True}

    def refuse(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(OSError, match="give answers=FILE"):
        open_review(folder).answer("dog", {"a.png": True})


def test_a_table_from_a_spreadsheet_keeps_the_owners_notes(folder):
    open_review(folder).answer("café", {"a.png": True, "b.png": False}, points={"a.png": (3, 4)})
    table = pd.read_csv(folder / FILE_NAME).assign(Note=["mine", ""])
    text = table.to_csv(sep=";", index=False, decimal=",") + "trip\\c.png;CAFÉ;x\n"
    (folder / FILE_NAME).write_text(f"My answers\n{text}", "cp1252")
    review = open_review(folder)
    review.answer("dog", {"a.png": True})
    assert answers(review, "café") == {"a.png": True, "b.png": False, "trip/c.png": True}
    assert review.points("café") == {folder / "a.png": (3, 4)}
    assert all(word in review.table.read_text("utf-8") for word in ("My answers", "mine"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,tags\na.png,dog", "is no table of answers"),
        ("image,tag,answer\na.png,dog,perhaps", "line 2: the answer must be"),
        ("image,tag,answer,c2i answers format\na.png,dog,yes,3", "upgrade c2i"),
        ("image,tag,answer,kind\na.png,dog,,strike", "a strike needs x and y"),
    ],
)
def test_a_table_that_cannot_be_read_is_left_alone(folder, text, message):
    review = open_review(folder)
    review.table.write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        review.answer("dog", {"b.png": True})
    assert review.table.read_text("utf-8") == text


@pytest.mark.parametrize(
    ("tag", "given", "points", "message"),
    [
        (" ", {"a.png": True}, None, "needs a name"),
        ("dog", {"a.png": "no"}, None, "must be True, False or None"),
        ("dog", {"a.png": True, "z.png": True}, None, "not one of the photos"),
        ("dog", {"a.png": True}, {"a.png": (41, 0)}, "within a.png"),
        ("dog", {"a.png": False}, {"a.png": (1, 1)}, "must be True"),
    ],
)
def test_a_bad_answer_saves_nothing(folder, tag, given, points, message):
    with pytest.raises(ValueError, match=message):
        open_review(folder).answer(tag, given, points=points)
    assert not (folder / FILE_NAME).exists()


def test_answers_correct_other_labels(folder):
    (folder / "labels.csv").write_text("image,tags\na.png,dog\nb.png,dog", "utf-8")
    review = open_review(folder)
    review.answer("dog", {"b.png": False})
    review.answer("cat", {"trip/c.png": True})
    corrected = {("a.png", "dog"): True, ("b.png", "dog"): False}
    assert known_labels(folder) == corrected | {("c.png", "cat"): True}
    assert known_labels(folder, labels="labels.csv") == corrected
    assert known_labels(folder, labels="none") == {}
    assert "b.png (dog)" in " ".join(read_collection(folder).problems)


def test_answers_correct_folders_only_if_they_are_about_them(make_photos):
    folder = make_photos("cat/a.png", "dog/b.png")
    (review := open_review(folder)).answer("dog", {"cat/a.png": True})
    assert len(known_labels(folder)) == 4
    assert known_labels(folder)["a.png", "dog"]
    review.answer("sofa", {"dog/b.png": True})
    assert known_labels(folder) == {("a.png", "dog"): True, ("b.png", "sofa"): True}


def test_a_stale_spreadsheet_loses_no_answer_and_revives_no_undone_one(folder):
    review = open_review(folder)
    review.answer("dog", {"a.png": True, "b.png": True})
    review.answer("cat", {"a.png": True})
    opened = pd.read_csv(review.table)
    review.undo()
    review.answer("dog", {"trip/c.png": False})
    opened.loc[1, "answer"] = "no"
    expected = {"a.png": True, "b.png": False, "trip/c.png": False}
    for reader in review, None:  # The spreadsheet stays open, and saves again.
        opened.to_csv(review.table, index=False)
        assert "1 newer row came back" in " ".join(read_collection(folder).problems)
        with pytest.warns(UserWarning, match="1 newer row came back and 1 undone row"):
            assert answers(reader or open_review(folder), "dog") == expected
        assert pd.read_csv(review.table)["tag"].tolist() == ["dog"] * 3


def test_rows_and_tables_that_the_owner_deletes_stay_deleted(folder, recwarn):
    review = open_review(folder)
    for name in "a.png", "b.png":
        review.answer("dog", {name: True})
    pd.read_csv(review.table)[:1].to_csv(review.table, index=False)
    assert answers(review, "dog") == {"a.png": True}
    review.table.unlink()
    review.answer("cat", {"a.png": True})
    assert (open_review(folder).tags, len(recwarn)) == (["cat"], 0)


def test_the_owners_columns_stay_as_typed(folder):
    own = ["Note;image;tag;answer;Note;;Empty", '=1+2;a.png;dog;yes; -5 ;"1,5 ""x""";']
    (folder / FILE_NAME).write_text("\n".join(own), "utf-8")
    open_review(folder).answer("dog", {"b.png": True})
    lines = (folder / FILE_NAME).read_text("utf-8-sig").splitlines()
    assert [line[: len(start)] for line, start in zip(lines, own, strict=False)] == own


def test_a_guessed_encoding_and_too_many_tags_are_named(folder):
    (folder / FILE_NAME).write_text("image,tag,answer\na.png,café,yes", "mac_roman")
    assert "which is a guess" in " ".join(read_collection(folder).problems)
    rows = "".join(f"a.png,{i},yes\n" for i in range(10_001))
    (folder / FILE_NAME).write_text(f"image,tag,answer\n{rows}", "utf-8")
    with pytest.raises(ValueError, match="the limit is 10,000"):
        open_review(folder)


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_an_answer_and_its_point_survive_a_turn(library, turn):
    folder, truth = library
    photo = folder / truth.index[0]
    open_review(folder, wait=False).answer("dog", {photo: True}, points={photo: (30, 50)})
    with Image.open(photo) as picture:
        (marked := Image.new("L", picture.size)).putpixel((30, 50), 255)
        picture.transpose(turn).save(photo)
    review = open_review(folder, wait=False)
    assert review.answers("dog") == {photo: True}
    assert review.points("dog")[photo] == pytest.approx(marked.transpose(turn).getbbox()[:2], abs=1)


def test_an_answer_holds_for_every_identical_copy(folder):
    shutil.copy(folder / "a.png", folder / "trip/copy.png")
    review = open_review(folder)
    review.answer("dog", {"a.png": True})
    assert known_labels(folder) == {("a.png", "dog"): True, ("copy.png", "dog"): True}
    review.answer("dog", {"trip/copy.png": False})
    review.answer("cat", {"a.png": True, "trip/copy.png": True})
    assert answers(review, "dog") == {"a.png": False, "trip/copy.png": False}
    assert AnswerLookup([folder / "trip"]).of(folder / "trip/copy.png")["cat"]
    (folder / "b.png").replace(folder / "trip/copy.png")
    assert known_labels(folder) == {("a.png", "dog"): False, ("a.png", "cat"): True}


def test_an_answer_goes_to_the_picture_that_was_shown(folder):
    review = open_review(folder)
    first, second = review.ask("dog")[:2]
    for old, new in (first, folder / "x.png"), (second, first), (folder / "x.png", second):
        old.rename(new)
    review.answer("dog", {first: True})
    review.answer("dog", {second: False})
    assert open_review(folder).answers("dog") == {second: True, first: False}


def test_an_unmounted_disk_is_no_deletion(folder, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    review = open_review(folder, answers=disk / "answers.csv")
    review.answer("dog", {"a.png": True})
    review.write_tags()
    disk.rename(tmp_path / "away")
    disk.mkdir()
    for step in (
        lambda: review.answer("dog", {"b.png": True}),
        review.undo,
        review.write_tags,
        lambda: open_review(folder, answers=review.table),
    ):
        with pytest.raises(OSError, match="Is its disk mounted"):
            step()
    assert not list(disk.iterdir())
    review.table.touch()  # Even a new table removes no tag that it never had.
    review.answer("dog", {"b.png": True})
    review.write_tags()
    assert written(folder / "a.png") == ["dog"]


def written(photo):
    file = photo.with_name(f"{photo.name}.xmp")
    return Packet(file.read_bytes()).fields.get(ANSWERED, []) if file.exists() else []


def test_a_tag_that_was_renamed_or_undone_leaves_the_sidecars(folder):
    review = open_review(folder)
    review.answer("dgo", {"a.png": True})
    review.write_tags()
    review.table.write_bytes(review.table.read_bytes().replace(b"dgo", b"dog"))
    review.write_tags()
    assert written(folder / "a.png") == ["dog"]
    review.undo()
    review.write_tags()
    assert not list(folder.rglob("*.xmp"))


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root can change user")
@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_a_second_user_of_a_shared_folder_can_answer(mode, monkeypatch):
    with TemporaryDirectory() as name:
        (table := Path(name, FILE_NAME)).parent.chmod(mode)
        monkeypatch.setenv("XDG_DATA_HOME", f"{name}/data")
        for user in 0, 1001, 1002, 1001:
            os.seteuid(user)
            try:
                with changing(table) as kept:
                    kept.add([Entry("a.png", str(user), True)])
            finally:
                os.seteuid(0)
        assert pd.read_csv(table)["tag"].tolist() == [0, 1001, 1002, 1001]


def test_a_copy_from_any_of_thirty_steps_loses_nothing(make_photos):
    names, copies = [f"{i}.png" for i in range(30)], []
    review = open_review(make_photos(*names), wait=False)
    for name in names:
        review.answer("dog", {name: True})
        copies.append(review.table.read_bytes())
    assert pd.read_csv(review.table)["step"].tolist() == list(range(1, 31))
    for count, copy in enumerate(copies[:-2], 1):
        review.table.write_bytes(copy)
        with pytest.warns(UserWarning, match=f"so {30 - count} newer rows came back"):
            assert list(answers(review, "dog")) == names


@pytest.mark.filterwarnings("ignore:.*older copy")
def test_a_typed_row_that_is_saved_again_overrides_no_newer_answer(folder):
    (review := open_review(folder)).answer("dog", {"a.png": True})
    opened = review.table.read_bytes()
    review.table.write_bytes(opened + b"b.png,dog,yes\r\nb.png,cta,yes\r\n,,,,,,,,,,,a note")
    review.answer("dog", {"b.png": False})
    assert b"a note" in review.table.read_bytes()
    with review.table.open("wb") as saving:
        assert review.tags == []
        saving.write(opened + b"b.png,dog,yes\r\nb.png,cat,yes\r\n")
    assert answers(review, "dog") == {"a.png": True, "b.png": False}
    assert review.tags == ["cat", "dog"]


@pytest.mark.filterwarnings("ignore:.*older copy")
def test_a_turned_photo_keeps_its_answer_beside_its_copy_and_through_a_stale_save(library):
    folder, truth = library
    photo, alone = (folder / name for name in truth.index[:2])
    shutil.copy(photo, copy := folder / "z.png")
    (review := open_review(folder, wait=False)).answer("dog", {photo: False, alone: True})
    opened = review.table.read_bytes()
    for path in photo, alone:
        with Image.open(path) as picture:
            picture.transpose(Image.Transpose.ROTATE_90).save(path)
    review.answer("cat", {alone: True})
    assert review.answers("dog") == {photo: False, copy: False, alone: True}
    review.table.write_bytes(opened)
    assert review.answers("dog") == {photo: False, copy: False, alone: True}
