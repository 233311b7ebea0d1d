import shutil

import numpy as np
import pandas as pd
import pytest

from c2i import Review, Tagger, load_dataset, read_collection
from c2i.features.siglip import SigLIP
from c2i.labels.answers.table import Entry
from c2i.review.history import History
from c2i.review.naming import caution
from c2i.xmp.packet import ANSWERED, MACHINE, Packet
from tests.tiny_siglip import siglip_that_finds


@pytest.fixture
def siglip(library, tmp_path):
    folder, truth = library
    return siglip_that_finds(tmp_path / "siglip", [folder / n for n in truth.index], truth["cat"])


@pytest.fixture
def review(library, siglip):
    return Review(library[0], features="classic", siglip=siglip)


def test_a_start_gives_a_model_that_needs_no_siglip(review, library, siglip, tmp_path):
    folder, truth = library
    start = review.start("Cat", description="=a cat")
    assert truth.loc[[path.name for path in start.guesses], "cat"].all()
    shutil.rmtree(siglip)
    again = Review(folder, features="classic", siglip=siglip)
    assert (again.tags, again.started("cat")) == (["Cat"], start)
    assert again.probabilities("cat").equals(review.probabilities("cat"))
    found = truth.loc[[path.name for path in again.search("cat")], "cat"]
    assert found.mean() > 0.8 > truth["cat"].mean()

    again.tagger().save(tmp_path / "model.c2i")
    tagger = Tagger.load(tmp_path / "model.c2i")
    assert {patch.source.name for patch in tagger.kept_patches("Cat")} <= set(found.index)
    assert tagger.quality().loc["Cat", ["photos", "flag"]].tolist() == [0, "unchecked"]
    likely = again.probabilities("cat")
    assert tagger.probabilities(likely.index)["Cat"].tolist() == pytest.approx(likely, abs=2e-3)


def test_guesses_are_never_answers(review):
    first, second = review.start("cat").guesses[:2]
    assert review.answers("cat") == {}
    assert pd.read_csv(review.table)["answer"].isna().all()
    assert not read_collection(review.folder).known.any()
    review.write_tags()
    notes = [Packet(file.read_bytes()).fields for file in review.folder.glob("*.xmp")]
    assert {(tuple(own[MACHINE]), ANSWERED in own) for own in notes} == {(("cat",), False)}

    review.answer("cat", {first: False, second: True})
    assert first not in review.search("cat")
    assert all(p.weight < 0 for p in review.tagger().kept_patches("cat") if p.source == first)
    assert read_collection(review.folder).known.sum() == 2


def test_a_guess_that_is_answered_in_a_spreadsheet_counts(review):
    first = review.start("cat").guesses[0]
    table = pd.read_csv(review.table, dtype=str)
    table.loc[table["image"] == first.name, "answer"] = "no"
    table.to_csv(review.table, index=False)
    assert review.answers("cat") == {first: False}


def test_enough_answers_replace_all_the_guesses(review, library, tmp_path):
    folder, truth = library
    plain = Review(folder, features="classic", answers=tmp_path / "plain.csv")
    review.start("grass")  # So the guesses, which are cats, are wrong.
    for own in review, plain:
        own.answer("grass", truth["grass"][:50].to_dict())
    assert review.probabilities("grass").tolist() == pytest.approx(plain.probabilities("grass"))


def test_a_name_that_fits_nothing_tags_nothing(library, tmp_path):
    folder, truth = library
    paths = [folder / name for name in truth.index]
    blind = siglip_that_finds(tmp_path / "blind", paths, [False] * len(paths))
    review = Review(folder, features="classic", siglip=blind)
    with pytest.warns(UserWarning, match="Found nothing for “zebra” in 20 of the 60.*photos=60"):
        assert review.start("zebra", photos=20).guesses == []
    assert (review.is_learned("zebra"), review.search("zebra")) == (False, [])
    review.write_tags()
    assert not list(folder.glob("*.xmp"))
    closest = pd.read_csv(review.table).query("kind == 'closest'")["image"].tolist()
    assert [path.name for path in review.ask("zebra", 3)] == closest[:3]


def test_only_noes_for_the_guesses_themselves_set_them_aside(review):
    guesses = review.start("lynx", "a cat").guesses
    others = [path for path in sorted(review.probabilities("lynx").index) if path not in guesses]
    review.answer("lynx", dict.fromkeys(others[:12], False))
    assert set(guesses[:2]) <= set(review.search("lynx")) & set(review.ask("lynx", 2))
    review.answer("lynx", dict.fromkeys(guesses[:2], False))
    assert (review.search("lynx"), review.ask("lynx", 3)) == ([], guesses[2:5])
    review.answer("lynx", {guesses[2]: True})
    assert set(guesses[2:5]) <= set(review.search("lynx"))


def test_the_sample_is_embedded_once_for_all_tags(review, siglip, empty_cache, monkeypatch):
    calls, embed = [], SigLIP._image_vector
    monkeypatch.setattr(SigLIP, "_image_vector", lambda *a: calls.append(1) or embed(*a))
    review.start("cat", photos=30)
    Review(review.folder, features="classic", siglip=siglip).start("kitten", photos=40)
    assert len(calls) == 40


def test_each_start_is_a_step_and_outlasts_a_deleted_photo(review):
    review.start("cat", photos=30).guesses[0].unlink()
    assert review.start("cat", "a kitten").searched == 59
    review.undo()
    assert (review.started("cat").description, review.started("cat").searched) == ("cat", 30)
    review.undo()
    assert review.tags == []


def test_a_start_whose_words_were_deleted_goes_by_its_tag(review):
    guesses = review.start("cat", "a kitten").guesses
    review.table.write_bytes(review.table.read_bytes().replace(b"a kitten", b""))
    assert (review.started("cat").description, review.started("cat").guesses) == ("cat", guesses)


def test_copies_of_answered_photos_retire_no_guess(review, library):
    review.start("cat")
    review.answer("cat", (answers := library[1]["cat"][:24]).to_dict())
    before = review.probabilities("cat")
    for name in answers.index:
        shutil.copy(review.folder / name, review.folder / f"copy-{name}")
    review.refresh()
    assert review.probabilities("cat")[before.index].tolist() == pytest.approx(before, abs=1e-5)


@pytest.mark.dinov2
def test_the_defaults_find_real_objects_by_name(real_data, tmp_path):
    photos = load_dataset("voc2007")[::3]
    for path in photos[:200].paths:
        shutil.copy(path, tmp_path)
    review = Review(tmp_path)
    for tag in "bicycle", "cat", "train":
        review.start(tag)
    with pytest.warns(UserWarning, match="Found nothing"):
        review.start("giraffe")
    with pytest.warns(UserWarning, match="does not know|not learned"):
        assert review.tagger().evaluate(photos[400:]).per_class["F1"].mean() > 0.7


def test_a_few_guesses_give_the_tag_to_few_photos():
    start = Entry("", "cat", kind="start", value=800)
    guesses = [Entry(f"{i}.png", "cat", kind="guess", picture=str(i)) for i in range(12)]
    log_odds = np.linspace(-5, 5, 2000)
    rare, common = (History("cat").after([start, *guesses[:count]]) for count in (4, 12))
    assert np.sum(log_odds >= caution(rare, log_odds)) == 15  # One and a half times 0.5%.
    assert caution(common, log_odds) == 0.5
