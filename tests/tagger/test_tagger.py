import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from c2i import Collection, Tagger, load_dataset
from c2i.features import Classic, DenseSIFT
from c2i.models import LC2IL1, Evidence
from c2i.models.base import EmptyClassWarning
from c2i_core.scoring import calibration_error, mean_average_precision


def descriptor_at(path, box):
    (patches,) = DenseSIFT().patches([path])
    return patches.descriptors[patches.boxes.tolist().index(list(box))]


@pytest.mark.parametrize(
    "model", ["i2c", "c2i", "lc2i-l1", "lc2i-l1-fs", LC2IL1(patches_per_image=30)]
)
def test_an_explanation_adds_up_and_points_at_the_real_patches(scenes, model):
    train, path = scenes[1:40], scenes.paths[0]
    train.known[:3] = train.labels[:3] = False
    tagger = Tagger(features="sift", model=model, calibrate=False).fit(train)
    score, explanation = tagger.scores([path]).loc[str(path), "cat"], tagger.explain(path, "cat")
    contributions = [match.contribution for match in explanation.matches]
    assert explanation.bias + sum(contributions) == pytest.approx(score)
    assert explanation.bias + explanation.heatmap.sum() == pytest.approx(score)
    assert explanation.heatmap.shape == (154, 204)
    assert contributions == sorted(contributions, reverse=True)
    for match in explanation.matches[:3]:
        difference = descriptor_at(path, match.box) - descriptor_at(match.source, match.source_box)
        assert difference @ difference == match.distance
        assert "cat" in train.regions(train.paths.index(match.source))


@pytest.mark.parametrize("model", ["exemplars", "evidence", "lc2i-l1"])
def test_a_class_that_cannot_be_learned_is_named(scenes, model):
    labels = np.c_[scenes.labels[:20, 0], np.ones(20)]
    with pytest.warns(EmptyClassWarning, match="everywhere"):
        tagger = Tagger(features="classic", model=model).fit(
            Collection(scenes.paths[:20], ["brick", "everywhere"], labels)
        )
    assert tagger.explain(scenes.paths[30], "everywhere").matches == []
    assert tagger.scores([]).shape == (0, 2)
    assert tagger.tag([]) == []
    assert tagger.quality().loc["everywhere", "flag"] == "too common"
    with pytest.raises(ValueError, match="the classes are brick, everywhere"):
        tagger.explain(scenes.paths[0], "dog")


def test_an_unknown_model_lists_the_choices(scenes):
    with pytest.raises(ValueError, match="model must be one of auto, exemplars, evidence, lc2i-l1"):
        Tagger(features="classic", model="lc2i").fit(scenes)


@pytest.fixture(scope="module")
def unseen():
    return load_dataset("scenes", n_images=60, random_state=1)


def test_the_default_tagger_ranks_tags_and_knows_how_sure_it_is(tagger, unseen):
    probabilities = tagger.probabilities(unseen)
    assert mean_average_precision(unseen.labels, probabilities) > 0.9
    assert calibration_error(unseen.labels, probabilities) < 0.08
    given = np.array([np.isin(tagger.classes_, tags) for tags in tagger.tag(unseen)])
    assert np.array_equal(given, probabilities >= tagger.quality()["threshold"])
    assert (given == unseen.labels).mean() > 0.9


@pytest.mark.parametrize("model", ["lc2i-l1", "lc2i-l1-fs"])
def test_the_papers_models_are_calibrated_too(scenes, unseen, model):
    tagger = Tagger(model=model, features=Classic(step=20)).fit(scenes)
    errors = (tagger.probabilities(unseen).to_numpy() - unseen.labels) ** 2
    assert errors.mean() < 0.7 * ((scenes.labels.mean(axis=0) - unseen.labels) ** 2).mean()


def test_evidence_for_and_against_adds_up_and_peaks_on_the_object(tagger, unseen):
    cats, on_cat = np.flatnonzero(unseen.labels[:, unseen.classes.index("cat")]), []
    for i, score in zip(cats, tagger.scores(unseen[cats])["cat"], strict=True):
        explanation = tagger.explain(unseen.paths[i], "cat")
        heatmap = explanation.heatmap
        assert explanation.bias + sum(m.contribution for m in explanation.matches) == pytest.approx(
            score, abs=1e-5
        )
        assert explanation.bias + heatmap.sum() == pytest.approx(score, abs=1e-5)
        on_cat.append(unseen.regions(i)["cat"].flat[heatmap.argmax()])
    assert explanation.probability == pytest.approx(
        tagger.probabilities(unseen[i])["cat"].item(), abs=1e-4
    )
    assert np.mean(on_cat) > 0.8
    assert explanation.strongest_for()[0].weight > 0 > explanation.strongest_against()[0].weight


def test_a_kept_patch_shows_the_pixels_of_its_box(tagger):
    for patch in tagger.kept_patches("cat")[:3]:
        with Image.open(patch.source) as photo:
            errors = {
                shift: np.abs(patch.pixels() - np.array(photo.crop(box.tolist()), float)).mean()
                for shift in product((-1, 0, 1), repeat=2)
                for box in [np.add(patch.source_box, shift * 2)]
            }
        assert min(errors, key=errors.get) == (0, 0)
        assert patch.pixels(context=1).shape == (72, 72, 3)


def test_random_labels_are_flagged_and_never_given(scenes, unseen):
    labels = np.random.default_rng(0).random((60, 3)) < 0.4
    labels[:, 2] = np.arange(60) < 3
    tagger = Tagger(features=Classic(step=20)).fit(
        Collection(scenes.paths, ["a", "b", "rare"], labels)
    )
    assert tagger.quality()["flag"].tolist() == ["no better than chance"] * 2 + ["too rare"]
    assert tagger.tag(unseen[:10]) == [[]] * 10
    assert tagger.probabilities(unseen[:10])["a"].to_numpy() == pytest.approx(
        labels[:, 0].mean(), abs=0.01
    )
    assert tagger.doubtful_labels().empty


def test_flipped_labels_head_the_list_of_doubts():
    photos = load_dataset("scenes")
    grass = photos.classes.index("grass")
    wrong, missing = (np.flatnonzero(photos.labels[:, grass] == has)[0] for has in (False, True))
    photos.labels[[wrong, missing], grass] = True, False
    doubts = Tagger(features=Classic(step=20)).fit(photos).doubtful_labels(None)
    found = doubts[doubts["class"] == "grass"].head(2)
    assert dict(zip(found["path"], found["doubt"], strict=True)) == {
        str(photos.paths[wrong]): "wrong",
        str(photos.paths[missing]): "missing",
    }


def test_five_near_copies_of_each_photo_change_little_if_grouped(scenes, unseen, tmp_path):
    once, paths = scenes[:40], []
    for path in once.paths:
        for quality in range(75, 100, 5):
            paths.append(tmp_path / f"{path.stem}-{quality}.jpg")
            with Image.open(path) as photo:
                photo.save(paths[-1], quality=quality)
    labels, features = np.repeat(once.labels, 5, axis=0), Classic(step=20)
    plain = Tagger(features=features).fit(once)
    grouped = Tagger(features=features).fit(Collection(paths, once.classes, labels))
    first, second = (
        mean_average_precision(unseen.labels, t.scores(unseen)) for t in (plain, grouped)
    )
    assert second == pytest.approx(first, abs=0.03)
    first, second = (t.quality()["average_precision"].mean() for t in (plain, grouped))
    assert second == pytest.approx(first, abs=0.06)


def stamped(photos, folder, where):
    """Copies of the photos, with a chequered mark in the top left corner of some."""
    paths = [folder / f"{i}.png" for i in range(len(photos))]
    mark = np.kron(np.indices((5, 5)).sum(axis=0) % 2, np.ones((8, 8)))[..., None] * [255, 0, 255]
    folder.mkdir()
    for source, path, has_mark in zip(photos.paths, paths, where, strict=True):
        with Image.open(source) as photo:
            pixels = np.array(photo)
        if has_mark:
            pixels[:40, :40] = mark
        Image.fromarray(pixels).save(path)
    return Collection(paths, ["cat"], photos.labels[:, [photos.classes.index("cat")]])


@pytest.mark.parametrize("model", ["evidence", "exemplars"])
def test_striking_one_patch_rids_a_class_of_a_watermark_for_good(unseen, tmp_path, model):
    scenes = load_dataset("scenes", n_images=90)
    cats = [photos.labels[:, photos.classes.index("cat")] for photos in (scenes, unseen)]
    train, test = (
        stamped(scenes, tmp_path / "a", cats[0]),
        stamped(unseen, tmp_path / "b", ~cats[1]),
    )
    tagger = Tagger(features="classic", model=model).fit(train)
    fooled = mean_average_precision(test.labels, tagger.scores(test))
    mark = next(p for p in tagger.kept_patches("cat") if max(p.source_box) <= 40)
    tagger.refit(train, strike=[mark]).save(tmp_path / "model.c2i")
    assert fooled < 0.4
    respelled = Collection(train.paths, ["Cat"], train.labels)
    for struck in tagger, Tagger.load(tmp_path / "model.c2i").refit(respelled):
        assert mean_average_precision(test.labels, struck.scores(test)) > 0.8
    assert mean_average_precision(test.labels, tagger.fit(train).scores(test)) == fooled


def test_the_folds_of_a_given_variance_do_without_struck_patches_too(scenes, tmp_path):
    has_mark, features = np.arange(len(scenes)) % 3 == 0, Classic(step=20)
    train = stamped(scenes, tmp_path / "a", has_mark)
    train.labels[:, 0] = has_mark  # Nothing else goes with the label.
    tagger = Tagger(features=features, model=Evidence(variance=0.9, n_candidates=1000)).fit(train)
    assert tagger.quality()["average_precision"].item() > 0.95
    marks = [p for p in tagger.kept_patches("cat") if max(p.source_box[:2]) < 40 and p.weight > 0][
        :3
    ]
    tagger.set_params(strike=marks).fit(train)
    assert tagger.quality()["average_precision"].item() < 0.7
    assert len(tagger.strikes_) == 3


def test_a_margin_hides_what_lies_in_it(scenes, tmp_path):
    marked = stamped(scenes, tmp_path / "a", scenes.labels[:, scenes.classes.index("cat")])
    tagger = Tagger(features=Classic(margins=(0.2, 0, 0, 0), step=20)).fit(marked)
    assert np.array_equal(tagger.scores(marked[:20]), tagger.scores(scenes[:20]))
    explanation = tagger.explain(marked.paths[0], "cat")
    assert not explanation.heatmap[:, :41].any()
    left, _, right, _ = (match := explanation.matches[0]).source_box
    to_the_edge = match.pixels(context=left / (right - left))
    assert np.ptp(to_the_edge[:, :30]) < 3 < np.ptp(to_the_edge)
    assert explanation.heatmap.sum() == pytest.approx(explanation.score - explanation.bias)


def test_what_a_tagger_cannot_do_is_said(scenes):
    tagger = Tagger(model="c2i", features=Classic(step=40), calibrate=False).fit(scenes[:20])
    with pytest.raises(ValueError, match="calibrate=False"):
        tagger.tag(scenes[:1])
    with pytest.raises(ValueError, match="only the exemplars and evidence models"):
        tagger.refit(scenes, strike=tagger.kept_patches("cat")[:1])
    with pytest.raises(TypeError, match="items of kept_patches"):
        tagger.refit(scenes, strike=[3])
    with pytest.raises(ValueError, match="n_candidates must be"):
        Tagger(features="classic", model=Evidence(n_candidates=0)).fit(scenes[:5])


def test_a_photo_changed_during_training_lends_the_model_no_new_pixels(
    scenes, tmp_path, monkeypatch, empty_cache
):
    paths, describe = [Path(shutil.copy(p, tmp_path)) for p in scenes.paths[:20]], Classic.patches

    def describe_and_change(self, images):
        described = describe(self, images)
        Image.new("RGB", (204, 154), "red").save(paths[0])
        paths[1].unlink()
        return described

    monkeypatch.setattr(Classic, "patches", describe_and_change)
    photos = Collection(paths, ["grass"], scenes.labels[:20, [1]])
    with pytest.warns(
        UserWarning, match=r"edited or removed during training.*0000.png, .*0001.png$"
    ):
        Tagger(features="classic", calibrate=False).fit(photos).save(tmp_path / "model.c2i")
    kept = Tagger.load(tmp_path / "model.c2i").kept_patches("grass")
    assert {patch.source for patch in kept if np.ptp(patch.pixels()) == 0} == set(paths[:2])


def test_a_cached_thumbnail_stands_in_for_a_photo_changed_during_training(
    scenes, tmp_path, monkeypatch, empty_cache
):
    paths, describe = [Path(shutil.copy(p, tmp_path)) for p in scenes.paths[:20]], Classic.patches
    photos = Collection(paths, ["grass"], scenes.labels[:20, [1]])
    before = Tagger(features="classic", calibrate=False).fit(photos).kept_patches("grass")

    def describe_and_change(self, images):
        described = describe(self, images)
        Image.new("RGB", (204, 154), "red").save(before[0].source)
        return described

    monkeypatch.setattr(Classic, "patches", describe_and_change)
    after = Tagger(features="classic", calibrate=False).fit(photos).kept_patches("grass")
    assert after[0].source == before[0].source
    assert np.array_equal(after[0].pixels(), before[0].pixels())


def test_scores_become_probabilities_without_the_photos(tagger, scenes):
    scores = tagger.scores(scenes[:5])
    assert tagger.to_probabilities(scores).equals(tagger.probabilities(scenes[:5]))
    with pytest.raises(ValueError, match="classes as columns"):
        tagger.to_probabilities(scores.iloc[:, ::-1])
