"""The second paper's annotator as a tagger."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from c2i import Collection, Tagger
from c2i.features import DenseSIFT, DINOv2, ImageVectors
from c2i.models import Annotator
from c2i.plots import explanation_figure
from c2i_core.metric import ContextualMetric, DiscriminantMetric
from tests.command_line import c2i


@pytest.fixture(scope="module")
def annotating(scenes):
    return Tagger(features=DenseSIFT(step=20), model="cml").fit(scenes[:48])


def test_its_scores_are_the_papers_vote(annotating, scenes):
    vectors = ImageVectors(patches=DenseSIFT(step=20))
    model = Annotator(metric=ContextualMetric()).fit(
        vectors.fit_transform(scenes[:48]), scenes.labels[:48]
    )
    assert_allclose(
        annotating.scores(scenes[48:]), model.predict_proba(vectors.transform(scenes[48:]))
    )


def test_the_explanation_is_the_training_photos_that_voted(annotating, scenes):
    path, column = scenes.paths[50], scenes.classes.index("grass")
    explanation = annotating.explain(path, "grass")
    assert explanation.score == pytest.approx(annotating.scores(path)["grass"].item())
    assert explanation.probability == pytest.approx(annotating.probabilities(path)["grass"].item())
    assert sorted(match.source for match in explanation.matches) == scenes.paths[:48]
    weights = np.array([match.weight for match in explanation.matches])
    distances = np.array([match.distance for match in explanation.matches])
    has_class = [scenes.labels[scenes.paths.index(m.source), column] for m in explanation.matches]
    assert_array_equal(weights > 0, has_class)
    expected = np.exp(-annotating.model_.decays_[column] * distances)  # Eq. 24.
    assert_allclose(np.abs(weights), expected / expected.sum(), rtol=1e-5)

    strongest = explanation.strongest_for(1)[0]
    with Image.open(strongest.source) as photo:
        assert np.abs(strongest.pixels() - np.asarray(photo, float)).mean() < 12
    pictures = [ax for ax in explanation_figure(explanation).get_axes() if ax.images]
    assert len(pictures) == 1 + 5 + 5


def test_what_whole_photos_cannot_give_is_said(annotating, scenes):
    with pytest.raises(ValueError, match="keeps no patches"):
        annotating.kept_patches("cat")
    with pytest.raises(ValueError, match="no heat map"):
        _ = annotating.explain(scenes.paths[0], "cat").heatmap
    with pytest.raises(ValueError, match='needs model="cml"'):
        Tagger(features=ImageVectors()).fit(scenes)


@pytest.mark.parametrize(
    "metric",
    [None, DiscriminantMetric(ridge=0.1), np.diag(np.arange(15.0))],
    ids=lambda m: type(m).__name__,
)
def test_any_metric_is_saved_and_can_be_fitted_again(scenes, tmp_path, metric):
    features = ImageVectors(patches=DenseSIFT(step=40), n_components=3)
    model, new = Annotator(metric=metric, n_neighbors=5), scenes[20:24]
    before = Tagger(features=features, model=model, calibrate=False).fit(scenes[:20])
    before.save(tmp_path / "model.c2i")
    after = Tagger.load(tmp_path / "model.c2i")
    assert_array_equal(after.scores(new), before.scores(new))
    assert_array_equal(after.fit(scenes[:20]).scores(new), before.scores(new))


def test_unknown_empty_and_universal_classes_are_never_given(scenes):
    labels = np.c_[scenes.labels[:24, 1], np.zeros(24), np.zeros(24), np.ones(24)]
    known = np.tile([True, False, True, True], (24, 1))
    photos = Collection(scenes.paths[:24], ["some", "unknown", "none", "all"], labels, known=known)
    tagger = Tagger(features=DenseSIFT(step=40), model="cml").fit(photos)
    assert tagger.quality()["threshold"][1:].isna().all()
    for label, score in tagger.scores(scenes.paths[30]).iloc[0].items():
        assert tagger.explain(scenes.paths[30], label).score == pytest.approx(score)


def test_the_commands_train_tag_explain_and_evaluate(few_photos, scenes, tmp_path):
    model, table = tmp_path / "model.c2i", tmp_path / "tags.csv"
    assert (
        c2i(
            "train", few_photos, "--features", "classic", "--model", "cml", "--out", model
        ).exit_code
        == 0
    )
    assert c2i("tag", model, *scenes.paths[40:44], "--out", table).exit_code == 0
    expected = Tagger.load(model).probabilities(scenes[40:44])
    assert_allclose(pd.read_csv(table)["p(grass)"], expected["grass"], atol=1e-4)
    assert (
        c2i("explain", model, scenes.paths[40], "grass", "--out", tmp_path / "a.png").exit_code == 0
    )
    assert (tmp_path / "a.png").stat().st_size > 10_000
    assert "over 4 of 4 classes, on 240 photos" in c2i("evaluate", model, "scenes").output


@pytest.mark.dinov2
def test_a_networks_vectors_vote_and_are_saved(scenes, tmp_path):
    before = Tagger(features=DINOv2(max_side=112), model="cml").fit(scenes[:45])
    before.save(tmp_path / "model.c2i")
    after = Tagger.load(tmp_path / "model.c2i")
    assert after.probabilities(scenes[45:]).equals(before.probabilities(scenes[45:]))
    assert after.evaluate(scenes[45:]).map > 0.7
    assert len(after.explain(scenes.paths[50], "cat").matches) == 45
