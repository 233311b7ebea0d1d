import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

from c2i import Review, Tagger, load_dataset
from c2i.features import Classic
from c2i.review import learning
from c2i.xmp.changes import NewTags
from c2i.xmp.packet import FLAT, Packet
from c2i.xmp.writer import TagWriter
from tests.command_line import c2i


def teach(review, truth, tag, pages=2):
    review.answer(tag, {truth[tag].idxmax(): True})
    for _ in range(pages):
        review.answer(tag, {path: truth.loc[path.name, tag] for path in review.ask(tag, 10)})


@pytest.fixture(params=["on the answers", "on a probe"])
def taught(library, request, monkeypatch):
    folder, truth = library
    if request.param == "on a probe":  # As with a network's features.
        monkeypatch.setattr(learning, "NetworkExtractor", Classic)
    review = Review(folder, features="classic")
    for tag in "cat", "grass":
        teach(review, truth, tag)
    return review, truth


@pytest.fixture
def described(monkeypatch):
    """Grows by one for each photo whose features are extracted."""
    calls, describe = [], Classic.describe
    monkeypatch.setattr(Classic, "describe", lambda *a: calls.append(1) or describe(*a))
    return calls


@pytest.mark.parametrize("taught", ["on the answers"], indirect=True)
def test_one_example_and_some_answers_tag_new_photos(taught, tmp_path):
    review, _ = taught
    review.tagger().save(tmp_path / "model.c2i")
    tagger, new = Tagger.load(tmp_path / "model.c2i"), load_dataset("scenes", n_images=100)[60:]
    with pytest.warns(UserWarning, match="does not know"):
        result = tagger.evaluate(new)
    assert result.map > 0.7  # A random order gives about 0.35.
    assert min(result.precision, result.recall) > 0.6


def test_the_saved_tagger_is_the_reviews_model(taught, tmp_path):
    review, _ = taught
    review.tagger().save(tmp_path / "model.c2i")
    tagger = Tagger.load(tmp_path / "model.c2i")
    for tag in review.tags:
        own = review.probabilities(tag)
        assert np.allclose(tagger.probabilities(own.index)[tag], own, atol=2e-3)
        explanation = tagger.explain(own.index[0], tag)
        total = sum(value for _, value in review.evidence(tag, own.index[0]))
        assert total == pytest.approx(explanation.score - explanation.bias, abs=0.01)
        for patch in tagger.kept_patches(tag):
            assert review.answers(tag)[patch.source] == (patch.weight > 0)


@pytest.mark.dinov2
def test_the_defaults_learn_real_objects_from_three_examples(real_data, tmp_path):
    photos = load_dataset("voc2007")[::3]
    own, new = photos[:400], photos[400:]
    names = [shutil.copy(path, tmp_path) for path in own.paths]
    review, tags = Review(tmp_path), ["bicycle", "cat", "person"]
    for tag in tags:
        truth = dict(zip(names, own.labels[:, own.classes.index(tag)], strict=True))
        review.answer(tag, dict.fromkeys(list(filter(truth.get, truth))[:3], True))
        for _ in range(5):  # As many pages as the manual advises.
            review.answer(tag, {path: truth[str(path)] for path in review.ask(tag)})
    with pytest.warns(UserWarning, match="does not know"):
        scores = review.tagger().evaluate(new).per_class["F1"]
    assert scores.mean() > 0.8


def test_a_new_review_gives_the_same_model_and_questions(taught):
    review, _ = taught
    again = Review(review.folder, features="classic")
    assert again.ask("cat") == review.ask("cat")
    assert again.probabilities("cat").equals(review.probabilities("cat"))


def test_only_the_tag_that_changed_is_refitted(taught, monkeypatch):
    review, truth = taught
    review.tagger()
    fits, learn = [], learning.learn_class
    monkeypatch.setattr(learning, "learn_class", lambda *a, **k: fits.append(1) or learn(*a, **k))
    (path,) = review.ask("cat", 1)
    review.answer("cat", {path: truth.loc[path.name, "cat"]})
    review.set_threshold("grass", 0.7)
    review.tagger()
    assert len(fits) == 1


def test_questions_repeat_no_photo_and_no_near_duplicate(library):
    folder, truth = library
    for name in truth.index:
        with Image.open(folder / name) as photo:
            photo.save(folder / name.replace(".png", ".jpg"), quality=90)
    review = Review(folder, features="classic")
    teach(review, truth.rename(lambda name: name.replace(".png", ".jpg")), "cat", pages=0)
    for _ in range(3):
        review.answer("cat", {p: truth.loc[f"{p.stem}.png", "cat"] for p in review.ask("cat")})
    assert len({path.stem for path in review.answers("cat")}) == 37


def test_a_click_says_which_object_is_meant(tmp_path):
    rng, colours = np.random.default_rng(0), {"red": (220, 30, 30), "blue": (30, 30, 220)}
    having = {"red": {0, 1, 2, 3}, "blue": {0, 4, 5, 6}}
    for number in range(40):
        pixels = rng.integers(100, 156, (96, 192, 3), np.uint8)
        for left, tag in zip((24, 120), colours, strict=True):
            if number in having[tag]:
                pixels[24:72, left : left + 48] = colours[tag]
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    review = Review(tmp_path, features="classic")
    for tag, point in {"red": (48, 48), "blue": (144, 48)}.items():
        review.answer(tag, {"0.png": True}, points={"0.png": point})
        assert {int(path.stem) for path in review.similar("0.png", point, 3)} == having[tag] - {0}
        assert {int(path.stem) for path in review.probabilities(tag).nlargest(4).index} == having[
            tag
        ]


def test_precision_comes_only_from_a_random_check(taught):
    review, _ = taught
    review.set_threshold("grass", 0.01)
    before = review.probabilities("grass")
    assert review.precision("grass") is None
    assert review.tagger().quality()["precision"].isna().all()
    assert set(review.tagger().quality()["flag"]) == {"unchecked"}

    sample = review.check("grass", 5)
    assert set(sample) <= set(review.search("grass")) - set(review.answers("grass"))
    review.answer("grass", dict.fromkeys(sample[:3], True))
    assert review.precision("grass") is None  # The photos that were left open are no random ones.
    review.answer("grass", dict.fromkeys(sample[3:], False))
    review = Review(review.folder, features="classic")
    expected = binomtest(3, 5).proportion_ci()
    assert review.precision("grass").interval == pytest.approx(expected)
    stated = (
        review.tagger().quality().loc["grass", ["precision", "precision_low", "precision_high"]]
    )
    assert stated.tolist() == pytest.approx([0.6, *expected])
    assert review.probabilities("grass").equals(before)  # It is still the model that was checked.

    review.set_threshold("grass", 0.6)
    assert review.precision("grass") is None
    review.undo()
    review.answer("grass", {next(iter(review.answers("grass"))): True})
    assert review.precision("grass") is None
    assert not review.probabilities("grass").equals(before)


def test_a_check_holds_only_for_the_photos_that_it_sampled(taught):
    review, _ = taught
    review.set_threshold("grass", 0.6)
    sample = review.check("grass", 4)
    Review(review.folder, features="classic").set_threshold("grass", 0.01)  # In another window.
    review.answer("grass", dict.fromkeys(sample, True))
    assert review.check("grass", 4) != sample
    assert review.precision("grass") is None


def test_a_subfolders_review_respects_the_answers_above_it(taught):
    review, truth = taught
    (inner := review.folder / "inner").mkdir()
    cats = truth.index[truth["cat"]].difference([p.name for p in review.answers("cat")])
    for name in {cats[0], *truth.index[~truth["cat"]][:8]}:
        (review.folder / name).rename(inner / name)
    copy = shutil.copy(inner / cats[0], inner / "z.png")  # A model cannot tell it from the example.
    review.refresh()
    review.answer("mum", {inner / cats[0]: True})
    review.answer("cat", {copy: False})
    with pytest.raises(ValueError, match="no tag to write"):
        Review(inner, features="classic").write_tags()
    (other := Review(inner, features="classic")).answer("cat", {cats[0]: True})
    other.set_threshold("cat", 0.01)
    other.write_tags()
    assert {"cat", "mum"} <= set(Packet((inner / f"{cats[0]}.xmp").read_bytes()).fields[FLAT])
    assert copy in other.search("cat")
    refused = inner / "z.png.xmp"
    assert not refused.exists() or "cat" not in Packet(refused.read_bytes()).fields[FLAT]


def test_search_lets_answers_overrule_the_model(taught):
    review, _ = taught
    likely = review.probabilities("cat")
    review.answer("cat", {likely.idxmax(): False, likely.idxmin(): True})
    cats, grass = review.search("cat"), review.search("grass")
    assert likely.idxmin() in cats
    assert likely.idxmax() not in cats
    assert set(review.search("cat", "GRASS")) == set(cats) & set(grass)
    with pytest.raises(ValueError, match="the tags are: cat, grass"):
        review.search("dog")


def test_a_struck_patch_stays_out_until_it_is_undone(taught):
    review, _ = taught
    kept = review.tagger().kept_patches("cat")
    review.strike(kept[0])
    tagger = Review(review.folder, features="classic").tagger()
    places = [(patch.source, patch.source_box) for patch in tagger.kept_patches("cat")]
    assert (kept[0].source, kept[0].source_box) not in places
    assert np.array_equal(tagger.strikes_[0].descriptor, kept[0].descriptor)
    review.undo("cat")
    assert review.tagger().kept_patches("cat") == kept


def test_the_first_pass_is_usable_early_and_resumes(library, empty_cache, described, monkeypatch):
    folder, truth = library
    monkeypatch.setattr("c2i.review.library.workers", lambda: 2)
    (folder / "broken.jpg").write_bytes(b"not a photo")
    early = Review(folder, features="classic", wait=False)
    early.answer("cat", {truth["cat"].idxmax(): True})
    assert len(early.ask("cat", 5)) == 5
    assert len(described) < 20

    review = Review(folder, features="classic")
    assert (review.describe(), len(described), list(review.unreadable)) == (0, 60, ["broken.jpg"])
    early.describe()
    assert early.probabilities("cat").equals(review.probabilities("cat"))

    with Image.open(folder / truth.index[1]) as photo:
        photo.rotate(90).save(folder / "new.png")
        photo.save(folder / truth.index[1], compress_level=0)  # Other bytes, as after --embed.
    (folder / truth.index[2]).rename(folder / "moved.png")
    review.refresh()
    assert (len(review.probabilities("cat")), len(described)) == (61, 61)


def test_keywords_start_a_tag_but_machine_tags_do_not(library):
    folder, truth = library
    own, machines, refused = truth.index[:3]
    for name in own, refused:
        (packet := Packet()).update({FLAT: ["Cat", "beach"]})
        (folder / f"{name}.xmp").write_bytes(packet.to_bytes())
    TagWriter("auto").write(folder / machines, NewTags(["cat"]))
    review = Review(folder, features="classic")
    review.answer("cat", {refused: False})
    assert review.use_keywords("cat") == 1
    assert review.answers("cat") == {folder / own: True, folder / refused: False}


def test_the_review_and_the_command_write_the_same_sidecars(taught, tmp_path):
    review, _ = taught
    likely = review.probabilities("cat")
    review.answer("cat", {likely.idxmax(): False, likely.idxmin(): True})
    review.answer("cat", dict.fromkeys(list(review.answers("cat"))[1:3]))
    review.write_tags()
    tagged = {
        tag: {
            file.with_suffix("")
            for file in review.folder.glob("*.xmp")
            if tag in Packet(file.read_bytes()).fields[FLAT]
        }
        for tag in review.tags
    }
    assert tagged == {tag: set(review.search(tag)) for tag in review.tags}
    review.tagger().save(model := tmp_path / "model.c2i")
    output = c2i("tag", model, review.folder, "--xmp", "--out", tmp_path / "tags.csv").output
    assert "Changed 0 files" in output
    assert "Warning" not in output


def test_the_answers_train_a_tagger_by_command(taught, tmp_path):
    review, _ = taught
    output = c2i("train", review.folder, "--features", "classic", "--out", tmp_path / "m").output
    assert "the answers in c2i-answers.csv" in output
    assert Tagger.load(tmp_path / "m").classes_ == ["cat", "grass"]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_tiny_library_works_or_says_why_not(scenes, tmp_path, count):
    paths = [shutil.copy(path, tmp_path) for path in scenes.paths[:count]]
    review = Review(tmp_path, features="classic")
    assert len(review.ask("new")) == count
    review.answer("new", {paths[0]: True})
    assert len(review.ask("new")) == count - 1
    assert review.is_learned("new") == (count > 1)
    review.answer("new", dict.fromkeys(paths, True))
    with pytest.raises(ValueError, match="no tag is learned yet"):
        review.tagger()
    assert len(review.search("new")) == count
